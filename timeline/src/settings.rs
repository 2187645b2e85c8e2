//! What the timeline is told of a run before a pass.

use crate::classes::ClassRule;
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::{Filters, ProcessInfo};

/// The choices that reach the timeline and the modules.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub eztrace_names: bool,
    pub classes: Vec<ClassRule>,
    pub filters: Filters,
    /// What [`tracemill_sdk::Timeline::setting`] answers.
    pub for_modules: BTreeMap<String, String>,
}

/// A process as the whole run knows it. Its position is its [`tracemill_sdk::Location`].
#[derive(Clone, Debug)]
pub struct Member {
    pub info: ProcessInfo,
    /// Its number in tables.
    pub number: u32,
    /// The number of rank 0 of its spawn group.
    pub first_of_group: u32,
    /// 0 for launched ranks, then 1, 2, … for each group of spawned ones.
    pub spawn: u32,
}

/// One of several pieces of work on a run. Each takes every `count`-th id.
#[derive(Clone, Copy, Debug)]
pub struct Stripe {
    pub index: usize,
    pub count: usize,
}

impl Stripe {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

/// How the processes of a run are divided into shards, each of some consecutive ones.
#[derive(Clone, Copy)]
pub struct Division<'a> {
    pub members: &'a [Member],
    pub shards: usize,
}

impl Division<'_> {
    /// The positions of a shard's processes in the run.
    pub fn range(&self, shard: usize) -> Range<usize> {
        let first = |shard: usize| (shard * self.members.len()).div_ceil(self.shards);
        first(shard)..first(shard + 1)
    }

    #[inline]
    pub fn shard_of(&self, process: usize) -> usize {
        process * self.shards / self.members.len()
    }

    /// That of the process with this number in tables, if the run has it.
    #[inline]
    pub fn shard_of_number(&self, number: u32) -> Option<usize> {
        // With all ranks there, a number is a position.
        let is_position = self.members.get(number as usize).is_some_and(|member| member.number == number);
        let search = || self.members.binary_search_by_key(&number, |member| member.number).ok();
        is_position.then_some(number as usize).or_else(search).map(|process| self.shard_of(process))
    }

    /// Shards and the shares of the matching both give out ids.
    pub fn stripe_of_shard(&self, shard: usize) -> Stripe {
        Stripe { index: shard, count: 2 * self.shards }
    }

    pub fn stripe_of_share(&self, share: usize) -> Stripe {
        Stripe { index: self.shards + share, count: 2 * self.shards }
    }
}
