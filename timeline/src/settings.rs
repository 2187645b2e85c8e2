//! What the timeline is told of a run before a pass.

use crate::classes::ClassRule;
use std::collections::BTreeMap;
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

/// One of several pieces of work on a run. They share its budgets of memory, and each takes every `count`-th id.
#[derive(Clone, Copy, Debug)]
pub struct Stripe {
    pub index: usize,
    pub count: usize,
}

impl Stripe {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}
