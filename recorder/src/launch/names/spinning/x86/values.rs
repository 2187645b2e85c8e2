//! What is known of a value without running the program.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::step_set::StepSet;

/// An unknown quantity plus a known one. The same operation on the same terms gives the same term again, so a value
/// that a turn computes afresh keeps its term from turn to turn, and one that it carries does not.
#[derive(Clone, Copy, PartialEq, Hash)]
pub struct Term {
    /// A hash of how the unknown quantity was computed, or 0 for a constant.
    pub unknown: u64,
    pub offset: u64,
}

/// Where a value comes from, besides constants and what the registers held before the loop.
#[derive(Clone, Copy, Default)]
pub struct Sources {
    /// The plain loads from memory that is not the thread's own.
    pub loads: StepSet,
    /// A word of the stack that the turn had not written.
    pub stack: bool,
    pub clock: bool,
    pub exchange: bool,
}

#[derive(Clone, Copy)]
pub struct Value {
    pub term: Term,
    pub sources: Sources,
}

impl Sources {
    pub fn and(mut self, other: Self) -> Self {
        self.loads |= other.loads;
        self.stack |= other.stack;
        self.clock |= other.clock;
        self.exchange |= other.exchange;
        self
    }

    pub fn has_shared_memory(self) -> bool {
        self.exchange || !self.loads.is_empty()
    }
}

impl Value {
    pub fn constant(number: u64) -> Self {
        Self { term: Term { unknown: 0, offset: number }, sources: Sources::default() }
    }

    /// Equal recipes give equal terms.
    pub fn unknown(recipe: impl Hash, sources: Sources) -> Self {
        Self { term: Term { unknown: FxBuildHasher.hash_one(recipe).max(1), offset: 0 }, sources }
    }

    pub fn as_constant(self) -> Option<u64> {
        (self.term.unknown == 0).then_some(self.term.offset)
    }

    /// The result of an operation that we do not compute.
    pub fn mixed(self, operation: impl Hash, other: Self) -> Self {
        Self::unknown((operation, self.term, other.term), self.sources.and(other.sources))
    }

    pub fn plus(self, other: Self) -> Self {
        if self.term.unknown != 0 && other.term.unknown != 0 {
            return self.mixed("+", other);
        }
        let unknown = self.term.unknown.max(other.term.unknown);
        let offset = self.term.offset.wrapping_add(other.term.offset);
        Self { term: Term { unknown, offset }, sources: self.sources.and(other.sources) }
    }

    pub fn minus(self, other: Self) -> Self {
        let unknown = match other.term.unknown {
            0 => self.term.unknown,
            same if same == self.term.unknown => 0,
            _ => return self.mixed("-", other),
        };
        let offset = self.term.offset.wrapping_sub(other.term.offset);
        Self { term: Term { unknown, offset }, sources: self.sources.and(other.sources) }
    }

    /// Its lowest bytes. An unknown value keeps its term, because cutting it again in each turn changes nothing.
    pub fn cut_to(mut self, size: usize) -> Self {
        if self.term.unknown == 0 && size < 8 {
            self.term.offset &= (1 << (8 * size)) - 1;
        }
        self
    }

    pub fn sign_extended_from(mut self, size: usize) -> Self {
        if self.term.unknown == 0 && (1..8).contains(&size) {
            let unused_bits = 64 - 8 * size;
            self.term.offset = ((self.term.offset << unused_bits) as i64 >> unused_bits) as u64;
        }
        self
    }
}
