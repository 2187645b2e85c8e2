//! On aarch64, a sample is spinning if it lies at or just after one of the hints with which loops relax.

use super::{Spin, Text};

const SIZE: u64 = 4;
const YIELD: u32 = 0xd503_203f;
const WFE: u32 = 0xd503_205f;
const ISB: u32 = 0xd503_3fdf;
/// The top twelve bits of `mrs`, which reads a system register.
const MRS: u32 = 0xd53;

pub fn at_frame(text: &Text, address: u64) -> Spin {
    // The frame of a call lies one byte before its return address.
    let is_sampled = address.is_multiple_of(SIZE);
    let spins = is_sampled && (relaxes(text, address) || relaxes(text, address.wrapping_sub(SIZE)));
    Spin { samples: Vec::from_iter(spins.then_some(address)), clock_calls: Vec::new() }
}

fn relaxes(text: &Text, address: u64) -> bool {
    let word = |address| text.bytes_at(address).first_chunk().map(|bytes| u32::from_le_bytes(*bytes));
    let reads_register = |address| word(address).is_some_and(|word| word >> 20 == MRS);
    match word(address) {
        Some(YIELD | WFE) => true,
        // Code that times itself puts an `isb` beside its reading of the cycle counter.
        Some(ISB) => !reads_register(address.wrapping_add(SIZE)) && !reads_register(address.wrapping_sub(SIZE)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::Section;
    use super::*;

    const LOAD: u32 = 0xb940_0001;
    const READ_COUNTER: u32 = 0xd53b_e040;

    /// The offsets, of all bytes in and around the code, at which a frame is spinning.
    fn spinning(words: &[u32]) -> Vec<u64> {
        let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let text = Text { sections: vec![Section { address: 0, bytes: &bytes }] };
        Vec::from_iter((0..64).filter(|&address| !at_frame(&text, address).is_empty()))
    }

    #[test]
    fn samples_at_and_just_after_a_hint_are_spinning() {
        for hint in [YIELD, WFE, ISB] {
            assert_eq!(spinning(&[LOAD, hint, LOAD, LOAD]), [4, 8]);
        }
    }

    #[test]
    fn reading_the_cycle_counter_is_work() {
        assert!(spinning(&[LOAD, ISB, READ_COUNTER, ISB, LOAD]).is_empty());
    }
}
