//! Where an object's functions and variables lie, by its symbols and its unwind table.

use std::cmp::Reverse;
use std::ops::Range;

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::files::Elf;

pub struct Symbol {
    pub start: u64,
    size: u64,
    pub name: &'static str,
    pub is_code: bool,
}

/// A section's address and contents.
type Section = (u64, &'static [u8]);
type Bytes = EndianSlice<'static, LittleEndian>;

pub struct Symbols {
    /// In order of start. Of several names for one thing, the best known comes last.
    table: Vec<Symbol>,
    stubs: Vec<Range<u64>>,
    unwind_table: Section,
    unwind_entries: Section,
}

impl Symbols {
    /// `files` are those that may have its full table of symbols.
    pub fn load<'a>(loaded: &'a Elf, files: impl Iterator<Item = &'a Elf>) -> Self {
        let all = files.flat_map(Elf::symbols).chain(loaded.dynamic_symbols()).filter(|symbol| symbol.is_definition());
        let mut ranked = Vec::from_iter(all.filter_map(|symbol| {
            let name = symbol.name().ok()?.split('@').next()?;
            let is_code = symbol.kind() == SymbolKind::Text;
            let underscores = name.len() - name.trim_start_matches('_').len();
            let rank = (symbol.size(), symbol.is_global(), Reverse(underscores), Reverse(name.len()), name);
            (is_code || symbol.kind() == SymbolKind::Data)
                .then_some((rank, Symbol { start: symbol.address(), size: symbol.size(), name, is_code }))
        }));
        ranked.sort_unstable_by_key(|(rank, symbol)| (symbol.start, *rank));
        let stubs = loaded.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
        let section =
            |name| loaded.section_by_name(name).and_then(|section| Some((section.address(), section.data().ok()?)));
        Self {
            table: ranked.into_iter().map(|(_, symbol)| symbol).collect(),
            stubs: stubs.map(|section| section.address()..section.address().saturating_add(section.size())).collect(),
            unwind_table: section(".eh_frame_hdr").unwrap_or_default(),
            unwind_entries: section(".eh_frame").unwrap_or_default(),
        }
    }

    /// The nearest symbol below is not enough: a stripped library keeps only its exported ones.
    pub fn covering(&self, address: u64) -> Option<&Symbol> {
        let after = self.table.partition_point(|symbol| symbol.start <= address);
        self.table.get(after.checked_sub(1)?).filter(|symbol| address - symbol.start < symbol.size.max(1))
    }

    pub fn start_of(&self, name: &str) -> Option<u64> {
        self.table.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.start)
    }

    /// Whether the code only jumps to a library's function.
    pub fn is_stub(&self, address: u64) -> bool {
        self.stubs.iter().any(|stubs| stubs.contains(&address))
    }

    /// The address itself if the unwind table does not cover it.
    pub fn function_start(&self, address: u64) -> u64 {
        self.unwind_entry(address).map_or(address, |entry| entry.initial_address())
    }

    /// The register from which the unwind table finds the function's frame at an address.
    #[cfg(target_arch = "x86_64")]
    pub fn frame_register(&self, address: u64) -> Option<gimli::Register> {
        let entry = self.unwind_entry(address)?;
        let mut context = gimli::UnwindContext::new();
        match entry.unwind_info_for_address(&self.entries(), &self.bases(), &mut context, address).ok()?.cfa() {
            gimli::CfaRule::RegisterAndOffset { register, .. } => Some(*register),
            gimli::CfaRule::Expression(_) => None,
        }
    }

    fn unwind_entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes>> {
        let bases = self.bases();
        let header = EhFrameHdr::new(self.unwind_table.1, LittleEndian).parse(&bases, 8).ok()?;
        header.table()?.fde_for_address(&self.entries(), &bases, address, EhFrame::cie_from_offset).ok()
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame_hdr(self.unwind_table.0).set_eh_frame(self.unwind_entries.0)
    }

    fn entries(&self) -> EhFrame<Bytes> {
        EhFrame::new(self.unwind_entries.1, LittleEndian)
    }
}
