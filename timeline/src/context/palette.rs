//! Default colours. Work is blue to green and waiting is orange, which every common form of colour
//! blindness tells apart; the runtime is grey.

use tracemill_sdk::{Class, Color};

const WORK: &[u32] =
    &[0x0072b2, 0x56b4e9, 0x23408e, 0x3aa6b9, 0x14606b, 0x6f9ceb, 0x44aa99, 0x4b5fc4, 0x117733, 0x88ccee, 0x3c7f9e];
const WAIT: &[u32] = &[0xd55e00, 0xe69f00, 0xb84500, 0xf08a3c, 0xc77c02, 0x8c3a00, 0xf2b84b];
const RUNTIME: &[u32] = &[0x8c8c8c, 0xa8a8a8, 0x6e6e6e, 0x9a8fa8];
const BACKGROUND: u32 = 0xb9d3e6;

/// The same name has the same colour in every run.
pub fn color_for(name: &str, class: Class, background: bool) -> Color {
    let choices = match class {
        Class::Wait => WAIT,
        Class::Runtime => RUNTIME,
        _ if background => &[BACKGROUND],
        _ => WORK,
    };
    let hash = name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    Color(choices[hash as usize % choices.len()])
}
