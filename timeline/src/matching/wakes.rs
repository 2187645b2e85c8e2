//! Waits that a thread of any process may end: for a pipe, a socket, a shared semaphore or a child.

use crate::context::Context;
use crate::process::communication::{Wake, Woken};
use crate::process::signals::{Signal, SignalsByObject};
use crate::process::waits;
use tracemill_sdk::Nanos;

/// A signal that came longer than this before the end of a wait did not end it. Its real waker was not recorded.
const SLOWEST_WAKING: Nanos = 250_000_000;

#[derive(Default)]
pub struct Wakes(SignalsByObject<u64>);

impl Wakes {
    pub fn wake(&mut self, Wake { at, object, until }: Wake) {
        self.0.of(object).add(Signal { at, until, sent: waits::set_of_shared(object), broadcast: false, taken: false });
    }

    pub fn woken(&mut self, context: &mut Context, Woken { object, by_latest, interval }: Woken) {
        let signals = self.0.of(object);
        let Some(interval) = interval else { return signals.take_all() };
        let is_long = interval.until - interval.from > SLOWEST_WAKING;
        let earliest = if is_long { interval.until - SLOWEST_WAKING } else { 0 };
        signals.end_wait(context, interval, by_latest, earliest);
    }
}
