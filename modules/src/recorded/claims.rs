//! The recorder's codes, as a module claims them.

use std::ops::RangeInclusive;

pub fn code_range(first: u32, last: u32) -> RangeInclusive<u64> {
    first.into()..=last.into()
}
