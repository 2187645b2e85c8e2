//! What the search needs to know of an object: its instructions, and where its calls of libraries lead.

use std::cell::OnceCell;

use iced_x86::Register;
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf};
use rustc_hash::FxHashMap;

use crate::launch::names::files::Elf;
use crate::launch::names::spinning::Text;
use crate::launch::names::symbols::Symbols;

pub trait Code {
    /// The bytes from an address on, or none if it is not that of code.
    fn bytes_at(&self, address: u64) -> &[u8];
    /// The function whose address the loader puts in a slot of the global offset table, if we can follow it.
    fn callee_in(&self, slot: u64) -> Option<Callee>;
    /// Whether `rbp` points into the stack at an address. Optimised code uses it like any other register.
    fn has_frame_pointer(&self, address: u64) -> bool;
}

#[derive(Clone, Copy)]
pub enum Callee {
    /// A function of the same object.
    At(u64),
    /// A clock, which returns the time or fills a buffer with it.
    Clock { fills: Option<Buffer> },
}

#[derive(Clone, Copy, PartialEq)]
pub struct Buffer {
    /// The argument that points to it.
    pub pointer: Register,
    pub size: u8,
}

pub struct ObjectCode<'a> {
    file: &'a Elf,
    symbols: &'a Symbols,
    text: Text<'static>,
    /// By slot. A large library has many relocations, so they are read only when a loop has a call.
    callees: OnceCell<FxHashMap<u64, Callee>>,
}

impl<'a> ObjectCode<'a> {
    pub fn new(file: &'a Elf, symbols: &'a Symbols) -> Self {
        Self { file, symbols, text: Text::of(file), callees: OnceCell::new() }
    }
}

impl Code for ObjectCode<'_> {
    fn bytes_at(&self, address: u64) -> &[u8] {
        self.text.bytes_at(address)
    }

    fn callee_in(&self, slot: u64) -> Option<Callee> {
        self.callees.get_or_init(|| callees(self.file)).get(&slot).copied()
    }

    fn has_frame_pointer(&self, address: u64) -> bool {
        self.symbols.frame_register(address) == Some(gimli::X86_64::RBP)
    }
}

fn callees(file: &Elf) -> FxHashMap<u64, Callee> {
    // The program may change a pointer to a function that lies anywhere else.
    let table =
        file.section_by_name(".got").map_or(0..0, |got| got.address()..got.address().saturating_add(got.size()));
    let symbols = file.dynamic_symbol_table();
    let named = |target| {
        let RelocationTarget::Symbol(index) = target else { return None };
        let symbol = symbols.as_ref()?.symbol_by_index(index).ok()?;
        clock(symbol.name().ok()?).or(symbol.is_definition().then(|| Callee::At(symbol.address())))
    };
    let mut callees = FxHashMap::default();
    for (slot, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        let callee = match r_type {
            elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT => named(relocation.target()),
            elf::R_X86_64_RELATIVE if table.contains(&slot) => Some(Callee::At(relocation.addend() as u64)),
            _ => None,
        };
        callees.extend(callee.map(|callee| (slot, callee)));
    }
    callees
}

fn clock(name: &str) -> Option<Callee> {
    let buffer = |pointer, size| Some(Buffer { pointer, size });
    let fills = match name {
        "clock_gettime" => buffer(Register::RSI, 16),
        "gettimeofday" | "timespec_get" => buffer(Register::RDI, 16),
        "time" | "_gfortran_system_clock_8" => buffer(Register::RDI, 8),
        "_gfortran_system_clock_4" => buffer(Register::RDI, 4),
        "clock" | "omp_get_wtime" | "omp_get_wtime_" | "MPI_Wtime" | "PMPI_Wtime" | "mpi_wtime_" => None,
        // These are `now` of `steady_clock` and `system_clock`, in libstdc++ and in libc++.
        "_ZNSt6chrono3_V212steady_clock3nowEv" | "_ZNSt6chrono3_V212system_clock3nowEv" => None,
        "_ZNSt3__16chrono12steady_clock3nowEv" | "_ZNSt3__16chrono12system_clock3nowEv" => None,
        _ => return None,
    };
    Some(Callee::Clock { fills })
}
