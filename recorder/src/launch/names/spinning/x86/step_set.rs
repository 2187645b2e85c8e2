//! A set of the steps of a turn, as the bits of one number.

use std::ops::BitOrAssign;

/// Some of the steps of a turn, by their positions in it.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct StepSet(u128);

impl StepSet {
    pub const CAPACITY: usize = u128::BITS as usize;
    pub const EMPTY: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);

    pub fn only(index: usize) -> Self {
        Self(1 << index)
    }

    /// From one step to another, both included, which may lead past the end of the turn and on from its start.
    pub fn stretch(first: usize, last: usize) -> Self {
        let from_first = u128::MAX << first;
        let up_to_last = u128::MAX >> (Self::CAPACITY - 1 - last);
        Self(if first <= last { from_first & up_to_last } else { from_first | up_to_last })
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub fn contains(self, index: usize) -> bool {
        self.overlaps(Self::only(index))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize
    }
}

impl BitOrAssign for StepSet {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
