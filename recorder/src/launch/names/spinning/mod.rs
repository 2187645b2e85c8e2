//! Tells from the machine code round a frame's address whether a sample there finds its thread in a spin loop.
//!
//! Names such as `wait` or `lock` would not do, and nor would looking for `pause`: stripped programs have no names,
//! and GROMACS, OpenBLAS and RAxML spin with no `pause`. Wherever the code leaves a doubt the answer is no, because
//! work that is reported as waiting misleads more than a wait that is missed.

#[cfg(any(not(target_arch = "x86_64"), test))]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86;

use object::{Object, ObjectSection, SectionKind};
use serde::{Deserialize, Serialize};

use super::files::Elf;
use super::symbols::Symbols;

/// The spin loop that passes through a frame. Both lists are empty if there is none.
///
/// They hold the addresses of frames in the same object: the frame itself, or those beneath it if it is a call.
#[derive(Clone, Default, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spin {
    /// A sample at one of these is spinning.
    pub samples: Vec<u64>,
    /// These call a clock, and a sample beneath one of them is spinning.
    pub clock_calls: Vec<u64>,
}

impl Spin {
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty() && self.clock_calls.is_empty()
    }
}

/// Gives a function that examines the address of a frame. It is quickest if the addresses come in order.
#[cfg(target_arch = "x86_64")]
pub fn finder<'a>(file: &'a Elf, symbols: &'a Symbols) -> impl FnMut(u64) -> Spin + 'a {
    let mut finder = x86::Finder::new(x86::ObjectCode::new(file, symbols));
    move |address| finder.at_frame(address)
}

/// Gives a function that examines the address of a frame. Of the other machines, only aarch64 has frames.
#[cfg(not(target_arch = "x86_64"))]
pub fn finder<'a>(file: &'a Elf, _: &'a Symbols) -> impl FnMut(u64) -> Spin + 'a {
    let text = Text::of(file);
    move |address| aarch64::at_frame(&text, address)
}

/// The sections of an object that hold instructions.
struct Text<'a> {
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    address: u64,
    bytes: &'a [u8],
}

impl Text<'static> {
    fn of(file: &Elf) -> Self {
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            sections.push(Section { address: section.address(), bytes: section.data().unwrap_or_default() });
        }
        Self { sections }
    }
}

impl Text<'_> {
    /// The bytes from an address to the end of its section, or none if no section holds it.
    fn bytes_at(&self, address: u64) -> &[u8] {
        for section in &self.sections {
            let offset = address.wrapping_sub(section.address);
            if offset < section.bytes.len() as u64 {
                return &section.bytes[offset as usize..];
            }
        }
        &[]
    }
}
