//! Lists of things in time that stay within a budget, by merging what shares a slice of time.
//!
//! Until the budget is passed nothing is merged. After that the slice doubles as often as it must.

use super::labels::Label;
use rustc_hash::FxHashMap;
use tracemill_sdk::{Location, Nanos};

/// How far back a new piece looks for its like. One that finds none is merged at the next sweep.
const RECENT: usize = 24;

pub trait Piece: Copy {
    /// It has no end of its own.
    const LASTS_UNTIL_NEXT: bool = false;

    fn start(&self) -> Nanos;

    fn end(&self) -> Nanos {
        self.start()
    }

    fn label(&self) -> Label {
        Label::OTHERS
    }

    /// Wraps around, and so can move it back too.
    fn move_by(&mut self, time: Nanos);

    /// Pieces of one slice and one kind are merged. A piece of no kind stays as it is.
    fn kind(&self, _slice: Nanos) -> Option<u32> {
        Some(0)
    }

    fn absorb(&mut self, later: &Self);

    /// Shortens what is left of one slice. `counts` tells how often each kind occurs in the run.
    fn trim(_slice: &mut Vec<Self>, _counts: &[u64]) {}
}

/// A location, and which of its lists.
pub type Key = (Location, u32);

pub struct Slices<T> {
    pub lists: FxHashMap<Key, Vec<T>>,
    /// A slice lasts 2 to this power. `None` while everything is exact.
    shift: Option<u32>,
    length: usize,
    budget: usize,
}

impl<T: Piece> Slices<T> {
    pub fn new(budget: usize) -> Self {
        Self { lists: FxHashMap::default(), shift: None, length: 0, budget }
    }

    /// Lists that are already merged in slices of 2 to the power `shift`.
    pub fn of(lists: FxHashMap<Key, Vec<T>>, shift: Option<u32>) -> Self {
        Self { length: lists.values().map(Vec::len).sum(), lists, shift, budget: usize::MAX }
    }

    /// 0 while everything is exact.
    pub fn slice(&self) -> Nanos {
        self.shift.map_or(0, |shift| 1 << shift)
    }

    pub fn push(&mut self, key: Key, piece: T, counts: &[u64]) {
        self.length += usize::from(push_merging(self.lists.entry(key).or_default(), piece, self.shift));
        if self.length > self.budget {
            // Every list keeps a few pieces however long the slice, so many lists need more room.
            self.shrink_to((self.budget * 2 / 3).max(self.lists.len() * 8), counts);
            self.budget = self.budget.max(self.length * 3 / 2);
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Key, &mut Vec<T>) -> bool) {
        self.lists.retain(|&key, list| keep(key, list) && !list.is_empty());
        self.length = self.lists.values().map(Vec::len).sum();
    }

    /// Merges until at most this many pieces are left, or the whole run is one slice.
    pub fn shrink_to(&mut self, most: usize, counts: &[u64]) {
        if self.length <= most {
            return;
        }
        let starts = || self.lists.values().flatten().map(T::start);
        let first = starts().min().unwrap_or(0);
        let last = starts().max().unwrap_or(0);
        let finest = ((last - first) / (most as u64 + 1)).checked_ilog2().unwrap_or(0);
        for shift in self.shift.unwrap_or(finest)..Nanos::BITS {
            self.shift = Some(shift);
            self.lists.values_mut().for_each(|list| *list = merged(list, shift, counts));
            self.length = self.lists.values().map(Vec::len).sum();
            if self.length <= most {
                break;
            }
        }
    }
}

/// Says whether the list grew.
pub fn push_merging<T: Piece>(list: &mut Vec<T>, piece: T, shift: Option<u32>) -> bool {
    if let Some(shift) = shift
        && let kind @ Some(_) = piece.kind(1 << shift)
    {
        let same_slice = |other: &&mut T| other.start() >> shift == piece.start() >> shift;
        let mut recent = list.iter_mut().rev().take(RECENT).take_while(same_slice);
        if let Some(like) = recent.find(|other| other.kind(1 << shift) == kind) {
            like.absorb(&piece);
            return false;
        }
    }
    list.push(piece);
    true
}

pub fn merged<T: Piece>(list: &mut [T], shift: u32, counts: &[u64]) -> Vec<T> {
    list.sort_by_key(|piece| (piece.start() >> shift, piece.kind(1 << shift)));
    let mut kept = Vec::new();
    let mut slice = Vec::<T>::new();
    for pieces in list.chunk_by(|a, b| a.start() >> shift == b.start() >> shift) {
        for piece in pieces {
            match (piece.kind(1 << shift), slice.last_mut()) {
                (None, _) => kept.push(*piece),
                (kind, Some(like)) if like.kind(1 << shift) == kind => like.absorb(piece),
                _ => slice.push(*piece),
            }
        }
        T::trim(&mut slice, counts);
        kept.append(&mut slice);
    }
    kept.shrink_to_fit();
    kept
}
