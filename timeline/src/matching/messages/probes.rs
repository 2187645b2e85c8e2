//! A probe waits for a message and leaves it to a later receive, whose match names the culprit of both.

use super::*;

/// The waits of probes whose message has not been delivered, oldest first.
#[derive(Default)]
pub struct Probes {
    /// By channel, the latest ordinal of the process at the time, and age.
    waits: BTreeMap<(Channel, u64, u64), WaitInterval>,
}

impl Probes {
    pub fn found(&mut self, context: &mut Context, channel: Channel, ordinal: u64, interval: WaitInterval) {
        context.diagnostics.within_limit(self.waits.len(), limits::OPEN_THINGS, "probed messages");
        self.waits.insert((channel, ordinal, context.ids.fresh()), interval);
    }

    /// Ends the waits of the probes that came before a receive. `sent` is where and when its message left.
    #[inline(always)]
    pub fn resolve(&mut self, context: &mut Context, channel: Channel, receive: Ordinal, sent: Option<At>) {
        if !self.waits.is_empty() {
            self.resolve_waits(context, channel, receive, sent);
        }
    }

    fn resolve_waits(&mut self, context: &mut Context, channel: Channel, receive: Ordinal, sent: Option<At>) {
        while let Some((&key, &interval)) = self.waits.range((channel, 0, 0)..(channel, receive.position, 0)).next() {
            self.waits.remove(&key);
            close(context, interval, sent);
        }
    }

    pub fn finish(&mut self, context: &mut Context) {
        std::mem::take(&mut self.waits).into_values().for_each(|interval| close(context, interval, None));
    }
}

fn close(context: &mut Context, interval: WaitInterval, sent: Option<At>) {
    let culprit = sent.map_or(Culprit::Unknown, |sent| Culprit::Location(sent.location));
    waits::close_interval(context, interval, sent.map_or(Nanos::MAX, |sent| sent.time), WaitKind::LateSender, culprit);
}
