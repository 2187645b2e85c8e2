//! Puts the records that matching made among those that the processes made themselves.
//!
//! At one time the matched ones come last, but before the end of a location. The exception is a `Receive`, which
//! follows its `RequestDone`, and so lies inside the call that completed it.

use anyhow::Result;
use std::collections::BTreeSet;
use tracemill_model::{Kind, Record};
use tracemill_sdk::{Location, Nanos};

/// Only damage puts more at one time. Receives beyond these come after their calls.
const MOST_TIES: usize = 1 << 18;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sought {
    ReceiveOn(Location),
    Send(u64),
}

fn sought_as(record: &Record) -> Option<Sought> {
    match record.kind {
        Kind::Receive { .. } | Kind::UndrawnReceive { .. } => Some(Sought::ReceiveOn(record.location)),
        Kind::Send { id, .. } => Some(Sought::Send(id)),
        _ => None,
    }
}

pub struct Interleaver<F> {
    /// Gives the matched records in order of time.
    source: F,
    next: Option<Record>,
    /// Some of one time, which were read ahead in search of a receive.
    ties: Vec<Option<Record>>,
    among_ties: BTreeSet<(Sought, usize)>,
    /// The time of the ties, or else of the next.
    due: Nanos,
}

impl<F: FnMut() -> Result<Option<Record>>> Interleaver<F> {
    pub fn new(mut source: F) -> Result<Self> {
        let next = source()?;
        let due = next.as_ref().map_or(Nanos::MAX, |next| next.time);
        Ok(Self { source, next, ties: Vec::new(), among_ties: BTreeSet::new(), due })
    }

    /// Adds a process's own record to `out`, with the matched ones that go before it or right after it.
    #[inline]
    pub fn add(&mut self, own: Record, out: &mut Vec<Record>) -> Result<()> {
        let Record { time, location, .. } = own;
        if self.due < time {
            self.add_until(time - 1, out)?;
        }
        match own.kind {
            _ if self.due > time => out.push(own),
            Kind::End => {
                self.add_until(time, out)?;
                out.push(own);
            }
            Kind::RequestDone { send: false, .. } => {
                out.push(own);
                self.add_receive(time, location, out)?;
            }
            _ => out.push(own),
        }
        Ok(())
    }

    pub fn finish(mut self, out: &mut Vec<Record>) -> Result<()> {
        self.add_until(Nanos::MAX, out)
    }

    #[inline]
    fn advance(&mut self) -> Result<Option<Record>> {
        let after = (self.source)()?;
        self.due = after.as_ref().map_or(Nanos::MAX, |after| after.time);
        Ok(std::mem::replace(&mut self.next, after))
    }

    fn add_until(&mut self, time: Nanos, out: &mut Vec<Record>) -> Result<()> {
        if !self.ties.is_empty() {
            out.extend(self.ties.drain(..).flatten());
            self.among_ties.clear();
            self.due = self.next.as_ref().map_or(Nanos::MAX, |next| next.time);
        }
        while self.due <= time
            && let Some(record) = self.advance()?
        {
            out.push(record);
        }
        Ok(())
    }

    fn add_receive(&mut self, time: Nanos, location: Location, out: &mut Vec<Record>) -> Result<()> {
        let sought = Sought::ReceiveOn(location);
        if self.ties.is_empty() && self.next.as_ref().and_then(sought_as) == Some(sought) {
            return self.advance().map(|receive| out.extend(receive));
        }
        while self.ties.len() < MOST_TIES && self.next.as_ref().is_some_and(|next| next.time == time) {
            self.among_ties.extend(self.next.as_ref().and_then(sought_as).map(|sought| (sought, self.ties.len())));
            let tie = std::mem::replace(&mut self.next, (self.source)()?);
            self.ties.push(tie);
        }
        let receive = self.take_tie(sought);
        if let Some(Record { kind: Kind::Receive { id, .. }, .. }) = receive {
            out.extend(self.take_tie(Sought::Send(id)));
        }
        out.extend(receive);
        Ok(())
    }

    fn take_tie(&mut self, sought: Sought) -> Option<Record> {
        let found = *self.among_ties.range((sought, 0)..=(sought, usize::MAX)).next()?;
        self.among_ties.remove(&found);
        self.ties[found.1].take()
    }
}
