//! Reads a loaded object in memory: its segments, the symbols that it defines, and those that it imports.
//!
//! Unlike `dlsym`, this takes no lock and no heap, leaves `dlerror` alone and keeps nothing loaded.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

use super::memory;

const PT_LOAD: u32 = 1;
const PT_DYNAMIC: u32 = 2;
const PT_NOTE: u32 = 4;
const PT_GNU_EH_FRAME: u32 = 0x6474_e550;
const PT_GNU_RELRO: u32 = 0x6474_e552;
const PF_X: u32 = 1;
const PF_W: u32 = 2;

const DT_NEEDED: usize = 1;
const DT_PLTRELSZ: usize = 2;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_SONAME: usize = 14;
const DT_JMPREL: usize = 23;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const DT_VERDEF: usize = 0x6fff_fffc;

const STB_WEAK: u8 = 2;
const STT_GNU_IFUNC: u8 = 10;
const HIDDEN_VERSION: u16 = 0x8000;
/// Version indices below this stand for no version.
const FIRST_VERSION: u16 = 2;

#[repr(C)]
pub struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    memory_size: usize,
    align: usize,
}

#[repr(C)]
struct SymbolEntry {
    name: u32,
    info: AtomicU8,
    other: u8,
    section: u16,
    value: AtomicUsize,
    size: usize,
}

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: usize,
}

#[repr(C)]
struct VersionDefinition {
    revision: u16,
    flags: u16,
    index: u16,
    name_count: u16,
    hash: u32,
    names: u32,
    next: u32,
}

/// An executable or library. It may be used only while it is loaded.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    /// What the loader added to the addresses in the file.
    pub base: usize,
    pub segments: &'a [Segment],
}

/// A place in which the loader stores the address of a symbol that an object refers to.
pub struct Import<'a> {
    pub name: &'a CStr,
    pub slot: usize,
    pub is_weak: bool,
    pub has_version: bool,
    /// A slot of the procedure linkage table, which may be filled at the first call.
    pub is_call: bool,
}

impl Import<'_> {
    pub fn target(&self) -> usize {
        // SAFETY: the slot lies in the object, and need not be aligned.
        unsafe { (self.slot as *const usize).read_unaligned() }
    }
}

impl<'a> Object<'a> {
    /// The object whose file is mapped from its start at `mapping`, if that is an ELF file.
    ///
    /// # Safety
    /// The mapping lasts as long as the result.
    pub unsafe fn at(mapping: Range<usize>) -> Option<Self> {
        // A file may have been emptied since it was mapped, and then touching it is fatal.
        if !memory::is_readable(mapping.start) {
            return None;
        }
        // SAFETY: the caller's promise. A mapping has at least a page.
        let header = unsafe { &*(mapping.start as *const [u8; 64]) };
        let table = usize::from_le_bytes(*header[32..].first_chunk()?);
        let count = usize::from(u16::from_le_bytes(*header[56..].first_chunk()?));
        let end = table.checked_add(count * size_of::<Segment>())?;
        let fits = table % 8 == 0 && (64..=mapping.len()).contains(&end);
        if !header.starts_with(b"\x7fELF\x02") || !fits || !memory::is_readable(mapping.start + end - 1) {
            return None;
        }
        // SAFETY: the table lies in the mapping.
        let segments = unsafe { core::slice::from_raw_parts((mapping.start + table) as *const Segment, count) };
        let first = segments.iter().find(|segment| segment.kind == PT_LOAD)?;
        Some(Self { base: mapping.start.wrapping_sub(first.address).wrapping_add(first.offset), segments })
    }

    fn range_of(&self, segment: &Segment) -> Range<usize> {
        let start = self.base.wrapping_add(segment.address);
        start..start.saturating_add(segment.memory_size)
    }

    fn segments_of(&self, kind: u32) -> impl DoubleEndedIterator<Item = &'a Segment> + use<'a> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// From its first byte to its last.
    pub fn extent(&self) -> Range<usize> {
        let start = self.segments_of(PT_LOAD).next().map_or(0, |first| self.range_of(first).start);
        start..self.segments_of(PT_LOAD).next_back().map_or(0, |last| self.range_of(last).end)
    }

    /// The segments around an address in it, as far as no page lies free between them. The kernel leaves such pages
    /// unmapped in the program and in the loader, and other objects may come to lie there.
    pub fn stretch_around(&self, address: usize) -> Range<usize> {
        const SMALLEST_PAGE: usize = 0x1000;
        let mut stretch: Range<usize> = 0..0;
        for segment in self.segments_of(PT_LOAD).map(|segment| self.range_of(segment)) {
            if !stretch.is_empty() && segment.start / SMALLEST_PAGE <= stretch.end.div_ceil(SMALLEST_PAGE) {
                stretch.end = segment.end;
            } else if stretch.contains(&address) {
                break;
            } else {
                stretch = segment;
            }
        }
        stretch
    }

    /// The part of its last writable segment that comes from the file.
    pub fn initialised_data(&self) -> Option<Range<usize>> {
        let segment = self.segments_of(PT_LOAD).rfind(|segment| segment.flags & PF_W != 0)?;
        let start = self.range_of(segment).start;
        Some(start..start + segment.file_size)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments_of(PT_LOAD).any(|segment| self.range_of(segment).contains(&address))
    }

    /// The address of its `.eh_frame_hdr`.
    pub fn unwind_table(&self) -> Option<usize> {
        self.segments_of(PT_GNU_EH_FRAME).next().map(|segment| self.range_of(segment).start)
    }

    pub fn build_id(&self) -> Option<&'a [u8]> {
        const NT_GNU_BUILD_ID: usize = 3;
        self.note(b"GNU", NT_GNU_BUILD_ID)
    }

    /// Whether it holds Go's runtime.
    pub fn is_go(&self) -> bool {
        const NT_GO_BUILD_ID: usize = 4;
        self.note(b"Go\0", NT_GO_BUILD_ID).is_some() || self.any_definition(c"_cgo_topofstack").is_some()
    }

    fn note(&self, owner: &[u8; 3], kind: usize) -> Option<&'a [u8]> {
        self.segments_of(PT_NOTE).find_map(|segment| {
            let is_mapped = |range: &Range<usize>| {
                self.contains(range.start) && memory::is_readable(range.start) && memory::is_readable(range.end - 1)
            };
            let range = Some(self.range_of(segment)).filter(is_mapped)?;
            // SAFETY: the notes lie in a loaded segment.
            let mut notes = unsafe { core::slice::from_raw_parts(range.start as *const u8, range.len()) };
            loop {
                let field = |index: usize| Some(u32::from_le_bytes(*notes.get(4 * index..)?.first_chunk()?) as usize);
                let start = (12 + field(0)?).next_multiple_of(segment.align.max(4));
                let end = start + field(1)?;
                if field(2)? == kind && notes.get(12..15)? == owner {
                    return notes.get(start..end);
                }
                notes = notes.get(end.next_multiple_of(segment.align.max(4))..)?;
            }
        })
    }

    /// The tags and values of the dynamic section.
    fn dynamic(&self) -> impl Iterator<Item = [usize; 2]> + use<'a> {
        let range = self.segments_of(PT_DYNAMIC).next().map_or(0..0, |segment| self.range_of(segment));
        // SAFETY: the entries lie in a loaded segment.
        range.step_by(16).map(|entry| unsafe { *(entry as *const [usize; 2]) }).take_while(|&[tag, _]| tag != 0)
    }

    fn value(&self, wanted: usize) -> Option<usize> {
        self.dynamic().find(|&[tag, _]| tag == wanted).map(|[_, value]| value)
    }

    /// The loader adds the base to some of these addresses, and on some machines to none.
    fn table(&self, tag: usize) -> Option<usize> {
        self.value(tag).map(|address| if self.contains(address) { address } else { address.wrapping_add(self.base) })
    }

    fn symbols(&self) -> Option<Symbols<'a>> {
        Some(Symbols {
            object: *self,
            entries: self.table(DT_SYMTAB)?,
            strings: self.table(DT_STRTAB)?,
            versions: self.table(DT_VERSYM),
            gnu_hash: self.table(DT_GNU_HASH),
        })
    }

    /// The name by which other objects ask for it.
    pub fn soname(&self) -> Option<&'a CStr> {
        Some(self.symbols()?.string(self.value(DT_SONAME)?))
    }

    /// The names of the libraries that it is linked to.
    pub fn needed(&self) -> impl Iterator<Item = &'a CStr> + use<'a> {
        let symbols = self.symbols();
        self.dynamic().filter(|&[tag, _]| tag == DT_NEEDED).filter_map(move |[_, name]| Some(symbols?.string(name)))
    }

    /// The address to which a reference to this name and version would be bound. An empty version
    /// asks for the default one.
    pub fn definition(&self, name: &CStr, version: &CStr) -> Option<usize> {
        let symbols = self.symbols()?;
        let entry = symbols.find(name, |index| match symbols.version(index) {
            found if version.is_empty() || found < FIRST_VERSION => found & HIDDEN_VERSION == 0,
            found => symbols.version_name(found & !HIDDEN_VERSION) == Some(version),
        })?;
        Some(self.base.wrapping_add(entry.value.load(Relaxed)))
    }

    /// Like [`Self::definition`], under any version.
    pub fn any_definition(&self, name: &CStr) -> Option<usize> {
        Some(self.base.wrapping_add(self.symbols()?.find(name, |_| true)?.value.load(Relaxed)))
    }

    /// Where a variable lies.
    pub fn variable(&self, name: &CStr) -> Option<Range<usize>> {
        let entry = self.symbols()?.find(name, |_| true)?;
        let start = self.base.wrapping_add(entry.value.load(Relaxed));
        Some(start..start + entry.size)
    }

    pub fn imports(&self) -> impl Iterator<Item = Import<'a>> + use<'a> {
        let relocations = |table, size, is_call| {
            let count = self.value(size).unwrap_or(0) / size_of::<Relocation>();
            // SAFETY: the dynamic section gives the table and its size.
            let table = self.table(table).map(|start| unsafe { core::slice::from_raw_parts(start as *const _, count) });
            table.unwrap_or_default().iter().map(move |relocation: &Relocation| (relocation, is_call))
        };
        let without_symbol = self.value(DT_RELACOUNT).unwrap_or(0);
        let all = relocations(DT_JMPREL, DT_PLTRELSZ, true)
            .chain(relocations(DT_RELA, DT_RELASZ, false).skip(without_symbol));
        let symbols = self.symbols();
        all.filter(|(relocation, _)| relocation.symbol != 0).filter_map(move |(relocation, is_call)| {
            let symbols = symbols?;
            let entry = symbols.entry(relocation.symbol);
            (entry.section == 0).then(|| Import {
                name: symbols.string(entry.name as usize),
                slot: symbols.object.base.wrapping_add(relocation.offset),
                is_weak: entry.info.load(Relaxed) >> 4 == STB_WEAK,
                has_version: symbols.version(relocation.symbol) >= FIRST_VERSION,
                is_call,
            })
        })
    }

    /// From now on, the loader binds a reference to each of these definitions to whatever its function returns.
    ///
    /// # Safety
    /// No other thread is using this object's symbols.
    pub unsafe fn make_indirect<'b>(&self, resolvers: impl Iterator<Item = (&'b CStr, usize)>) {
        let Some(symbols) = self.symbols() else { return };
        let change = || {
            for (name, resolver) in resolvers {
                if let Some(entry) = symbols.find(name, |_| true) {
                    entry.value.store(resolver.wrapping_sub(self.base), Relaxed);
                    entry.info.store(entry.info.load(Relaxed) & 0xf0 | STT_GNU_IFUNC, Relaxed);
                }
            }
        };
        if let Some(segment) = self.segment_at(symbols.entries) {
            // SAFETY: the caller's promise.
            unsafe { self.while_writable(self.range_of(segment), change) };
        }
    }

    /// Stores a word in an import's slot.
    ///
    /// # Safety
    /// No other thread is changing this object.
    pub unsafe fn overwrite(&self, changes: impl IntoIterator<Item = (usize, usize)>) {
        let mut changes = changes.into_iter().filter(|(slot, _)| slot.is_multiple_of(8)).peekable();
        let page_of = |address: usize| address & !(memory::page_size() - 1);
        while let Some(&(first, _)) = changes.peek() {
            let mut change_page = |is_writable: bool| {
                while let Some((slot, word)) = changes.next_if(|&(slot, _)| page_of(slot) == page_of(first)) {
                    if is_writable {
                        // SAFETY: the caller's promise. The slot is aligned.
                        unsafe { AtomicUsize::from_ptr(slot as _) }.store(word, Relaxed);
                    }
                }
            };
            // SAFETY: the caller's promise.
            unsafe { self.while_writable(first..first + 8, || change_page(true)) };
            change_page(false);
        }
    }

    fn segment_at(&self, address: usize) -> Option<&'a Segment> {
        self.segments_of(PT_LOAD).find(|segment| self.range_of(segment).contains(&address))
    }

    /// Changes a stretch of one segment, even where the loader has made it read-only.
    ///
    /// # Safety
    /// No other thread is changing this object.
    unsafe fn while_writable(&self, stretch: Range<usize>, change: impl FnOnce()) {
        const EXECUTE: usize = 4;
        let page_of = |address: usize| address & !(memory::page_size() - 1);
        let Some(segment) = self.segment_at(stretch.start) else { return };
        let mut sealed = self.segments_of(PT_GNU_RELRO).map(|segment| self.range_of(segment));
        let is_sealed = sealed.any(|range| (page_of(range.start)..page_of(range.end)).contains(&stretch.start));
        if segment.flags & PF_W != 0 && !is_sealed {
            return change();
        }
        let execute = if segment.flags & PF_X != 0 { EXECUTE } else { 0 };
        let start = page_of(stretch.start);
        // SAFETY: the caller's promise. The pages stay readable throughout, and end as they began.
        unsafe {
            if memory::mprotect(start, stretch.end - start, memory::READ_WRITE | execute) {
                change();
                memory::mprotect(start, stretch.end - start, memory::READ | execute);
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Symbols<'a> {
    object: Object<'a>,
    entries: usize,
    strings: usize,
    versions: Option<usize>,
    gnu_hash: Option<usize>,
}

impl<'a> Symbols<'a> {
    fn string(&self, offset: usize) -> &'a CStr {
        // SAFETY: the offset comes from the object's own tables, which the loader has used too.
        unsafe { CStr::from_ptr((self.strings + offset) as *const _) }
    }

    fn entry(&self, index: u32) -> &'a SymbolEntry {
        // SAFETY: as for `string`.
        unsafe { &*(self.entries as *const SymbolEntry).add(index as usize) }
    }

    fn version(&self, index: u32) -> u16 {
        // SAFETY: the table has an entry for each symbol.
        self.versions.map_or(0, |table| unsafe { *(table as *const u16).add(index as usize) })
    }

    fn version_name(&self, index: u16) -> Option<&'a CStr> {
        let mut address = self.object.table(DT_VERDEF)?;
        loop {
            // SAFETY: the definitions form a chain, and each points to at least one name.
            unsafe {
                let definition = &*(address as *const VersionDefinition);
                if definition.index == index {
                    return Some(self.string(*((address + definition.names as usize) as *const u32) as usize));
                }
                address += Some(definition.next as usize).filter(|&step| step != 0)?;
            }
        }
    }

    /// The first definition of a name whose index `accepts`.
    fn find(&self, name: &CStr, accepts: impl Fn(u32) -> bool) -> Option<&'a SymbolEntry> {
        let matches = |index: u32| {
            let entry = self.entry(index);
            let is_defined = entry.section != 0 && entry.value.load(Relaxed) != 0;
            is_defined && self.string(entry.name as usize) == name && accepts(index)
        };
        let found = match self.gnu_hash {
            Some(table) => search_gnu_hash(table, name, matches),
            None => search_old_hash(self.object.table(DT_HASH)?, name, matches),
        };
        found.map(|index| self.entry(index))
    }
}

fn word_of(table: usize, index: u32) -> u32 {
    // SAFETY: the searches below follow the layout of a hash table, as the loader does.
    unsafe { *(table as *const u32).add(index as usize) }
}

/// `| bucket count | first symbol | filter size | shift | filter | buckets | a hash for each symbol |`
fn search_gnu_hash(table: usize, name: &CStr, matches: impl Fn(u32) -> bool) -> Option<u32> {
    let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    let bucket_count = word_of(table, 0);
    let first_symbol = word_of(table, 1);
    let buckets = 4 + 2 * word_of(table, 2);
    let mut index = word_of(table, buckets + hash.checked_rem(bucket_count)?);
    while index != 0 {
        let stored = word_of(table, buckets + bucket_count + index.checked_sub(first_symbol)?);
        if stored | 1 == hash | 1 && matches(index) {
            return Some(index);
        }
        let ends_bucket = stored & 1 != 0;
        index = if ends_bucket { 0 } else { index + 1 };
    }
    None
}

/// `| bucket count | symbol count | buckets | a successor for each symbol |`
fn search_old_hash(table: usize, name: &CStr, matches: impl Fn(u32) -> bool) -> Option<u32> {
    let hash = name.to_bytes().iter().fold(0u32, |hash, &byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff
    });
    let bucket_count = word_of(table, 0);
    let first = word_of(table, 2 + hash.checked_rem(bucket_count)?);
    let chain = core::iter::successors(Some(first), |&index| Some(word_of(table, 2 + bucket_count + index)));
    chain.take_while(|&index| index != 0).find(|&index| matches(index))
}
