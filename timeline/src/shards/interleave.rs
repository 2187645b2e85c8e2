//! Puts the records that matching made among those that the processes made themselves.
//!
//! At one time the matched ones come last, but before the end of a location. The exception is a `Receive`, which
//! follows its `RequestDone`, and so lies inside the call that completed it.

use crate::stored::Merged;
use std::collections::BTreeSet;
use std::io;
use tracemill_model::{Kind, Record};
use tracemill_sdk::{Location, Nanos};

const RECORDS_IN_BATCH: usize = 4096;
/// Only damage puts more at one time. Receives beyond these come after their calls.
const MOST_TIES: usize = 1 << 18;
/// So many ties are searched one by one, and the later ones through an index.
const FEW_TIES: usize = 32;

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

/// The records of both kinds, in one order.
pub struct Interleaved<'a> {
    own: Merged<'a, Kind>,
    matched: Matches<'a>,
    places_receives: bool,
}

impl<'a> Interleaved<'a> {
    /// If `places_receives` is false, receives come last at their time too.
    pub fn new(own: Merged<'a, Kind>, matched: Merged<'a, Kind>, places_receives: bool) -> Self {
        let matched = Matches { merged: matched, ties: Vec::new(), taken: Vec::new(), later_ties: BTreeSet::new() };
        Self { own, matched, places_receives }
    }

    /// Puts the next records into an empty batch, and says whether there were any.
    pub fn fill(&mut self, batch: &mut Vec<Record>) -> io::Result<bool> {
        let Self { own, matched, places_receives } = self;
        while batch.len() < RECORDS_IN_BATCH {
            match (own.first(), matched.next_time()) {
                (None, None) => break,
                (Some((next_own, _)), due) if due.is_none_or(|due| next_own <= due) => {
                    if own.take_records(due.unwrap_or(Nanos::MAX), RECORDS_IN_BATCH, batch)? {
                        matched.follow_last(*places_receives, batch)?;
                    }
                }
                (next_own, _) => matched.take_until(next_own.map_or(Nanos::MAX, |(time, _)| time - 1), batch)?,
            }
        }
        Ok(!batch.is_empty())
    }
}

struct Matches<'a> {
    merged: Merged<'a, Kind>,
    /// Some of one time, which were read ahead in search of a receive; and whether each has been taken out since.
    ties: Vec<Record>,
    taken: Vec<bool>,
    later_ties: BTreeSet<(Sought, usize)>,
}

impl Matches<'_> {
    #[inline(always)]
    fn next_time(&self) -> Option<Nanos> {
        self.ties.first().map(|tie| tie.time).or(self.merged.first().map(|(time, _)| time))
    }

    /// Takes at least one record. The time is not before that of the ties.
    #[inline(always)]
    fn take_until(&mut self, time: Nanos, out: &mut Vec<Record>) -> io::Result<()> {
        if !self.ties.is_empty() {
            let mut taken = self.taken.drain(..);
            self.ties.retain(|_| taken.next() == Some(false));
            out.append(&mut self.ties);
            self.later_ties.clear();
        }
        self.merged.take_records(time, RECORDS_IN_BATCH, out).map(drop)
    }

    /// For the end of a location or of a receive, at the time of the next matched record.
    #[inline(always)]
    fn follow_last(&mut self, places_receives: bool, out: &mut Vec<Record>) -> io::Result<()> {
        match out.last() {
            Some(&Record { time, kind: Kind::End, .. }) => {
                let end = out.pop();
                while self.next_time() == Some(time) {
                    self.take_until(time, out)?;
                }
                out.extend(end);
                Ok(())
            }
            Some(&Record { time, location, .. }) if places_receives => self.take_receive(time, location, out),
            _ => Ok(()),
        }
    }

    fn take_receive(&mut self, time: Nanos, location: Location, out: &mut Vec<Record>) -> io::Result<()> {
        let sought = Sought::ReceiveOn(location);
        let mut found = self.find(sought);
        while found.is_none() && self.ties.len() < MOST_TIES {
            let position = self.ties.len();
            self.merged.take_records(time, position + 1, &mut self.ties)?;
            let Some(own) = self.ties.get(position).map(sought_as) else { break };
            if own == Some(sought) && position == 0 {
                out.append(&mut self.ties);
                return Ok(());
            }
            found = Some(position).filter(|_| own == Some(sought));
            self.later_ties.extend(own.filter(|_| position >= FEW_TIES).map(|own| (own, position)));
            self.taken.push(false);
        }
        let Some(receive) = found else { return Ok(()) };
        let send =
            if let Kind::Receive { id, .. } = self.ties[receive].kind { self.find(Sought::Send(id)) } else { None };
        for position in send.into_iter().chain([receive]) {
            self.taken[position] = true;
            sought_as(&self.ties[position]).map(|own| self.later_ties.remove(&(own, position)));
            out.push(self.ties[position].clone());
        }
        Ok(())
    }

    fn find(&self, sought: Sought) -> Option<usize> {
        let mut early = self.ties.iter().zip(&self.taken).take(FEW_TIES);
        let later = || self.later_ties.range((sought, 0)..=(sought, usize::MAX)).next().map(|&(_, position)| position);
        early.position(|(tie, taken)| !taken && sought_as(tie) == Some(sought)).or_else(later)
    }
}
