//! Which collectives of the ranks are one, and which send goes with which receive.
//!
//! A profile numbers neither, so whole sequences are compared before anything is played. The timeline then matches the
//! parts by the numbers that they get here.

mod collectives;
mod messages;
mod sequences;

pub use messages::Message;

use super::{Process, Text, Track, TrackId};
use rustc_hash::FxHashMap;
use tracemill_model::Anomalies;
use tracemill_sdk::{CollectivePart, Operation};

/// Where nothing matches, each sequence would be tried against all others. The search ends after this many shifts, and
/// some more for each collective or message.
const SEARCHED_SHIFTS: usize = 1 << 23;
const SHIFTS_PER_ENTRY: usize = 32;

/// A kernel of NCCL, or an operation of Gloo on one of its threads.
#[derive(Clone, Copy)]
pub struct Collective {
    pub track: TrackId,
    pub time: i64,
    pub end: i64,
    pub operation: Operation,
    /// Its number of elements, where that is known and the same on all ranks.
    pub size: Option<u64>,
    /// What tells its group from others, and is the same on all its ranks.
    pub group: Option<Text>,
    /// Its position in its group, which is likewise.
    pub number: Option<u64>,
    pub is_kernel: bool,
    /// The start of the call that launched a kernel.
    pub launched: Option<i64>,
    /// Set for a kernel whose arguments say that it is a send or a receive.
    pub side: Option<Side>,
}

impl Collective {
    pub fn new(track: TrackId, operation: Operation, is_kernel: bool) -> Self {
        Self {
            track,
            time: 0,
            end: 0,
            operation,
            size: None,
            group: None,
            number: None,
            is_kernel,
            launched: None,
            side: None,
        }
    }
}

/// What is known of one side of a message. Ranks may be those of the run, or of some group.
#[derive(Clone, Copy)]
pub struct Side {
    pub is_send: bool,
    pub own: Option<u32>,
    pub peer: Option<u32>,
    pub tag: Option<i32>,
    /// 0 if it is not known.
    pub bytes: u64,
}

/// A slice of a host that has to do with a send or a receive.
pub struct Transfer {
    pub track: TrackId,
    pub time: i64,
    pub end: i64,
    pub stage: Stage,
    pub side: Side,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// `c10d::send` or `c10d::recv_`, which names the peer.
    Call,
    /// `gloo:send` or `gloo:recv`, which begins in such a call and lasts until the caller has waited for it.
    InGloo,
    /// `nccl:send` or `nccl:recv`, which the next kernel that is launched carries out.
    ForNccl,
}

/// What was found for one process. The keys are positions among its collectives, and among its transfers.
#[derive(Default)]
pub struct Pairs {
    pub parts: FxHashMap<u32, CollectivePart>,
    pub of_kernels: FxHashMap<u32, Vec<Message>>,
    pub posts: FxHashMap<u32, Message>,
    pub completions: FxHashMap<u32, Message>,
}

impl Pairs {
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty() && self.of_kernels.is_empty() && self.posts.is_empty()
    }
}

/// The processes that are played, with what is needed to compare them.
struct Run<'a> {
    processes: &'a [Process],
    tracks: &'a [Track],
    order: &'a [usize],
    shifts_left: usize,
}

impl Run<'_> {
    /// Says whether the search may try so many more shifts.
    fn spend(&mut self, shifts: usize) -> bool {
        self.shifts_left = self.shifts_left.saturating_sub(shifts);
        self.shifts_left > 0
    }

    /// The device of a kernel's queue.
    fn device_of(&self, track: TrackId) -> Option<u32> {
        match self.tracks[track.0 as usize].kind {
            super::TrackKind::Queue { device } => device.map(|device| device.0),
            _ => None,
        }
    }
}

/// By process. `order` lists those that have events, whatever the order of their files.
pub fn find(processes: &[Process], tracks: &[Track], order: &[usize], anomalies: &mut Anomalies) -> Vec<Pairs> {
    let mut pairs = Vec::from_iter(processes.iter().map(|_| Pairs::default()));
    let entries: usize = processes.iter().map(|process| process.collectives.len() + process.transfers.len()).sum();
    let budget = SEARCHED_SHIFTS + SHIFTS_PER_ENTRY * entries;
    let run = || Run { processes, tracks, order, shifts_left: budget };
    let kernels_of_messages = messages::pair(&mut run(), &mut pairs, anomalies);
    collectives::pair(&mut run(), &kernels_of_messages, &mut pairs, anomalies);
    pairs
}
