//! Which file a code address comes from. The first address in each tells the launcher of it.
//!
//! The answer comes from `/proc/self/maps`. That needs no lock, and has the file's true path however
//! it was opened and wherever the program has gone since.

use std::ffi::CStr;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use crate::elf::Object;
use crate::loader::Locked;
use crate::stream::Stream;
use crate::symbol::{Symbol, symbol};
use crate::sys::{self, Errno, File, Scratch};
use crate::{identity, part, storage};

const PATH_SIZE: usize = 4096;
const REMEMBERED: usize = 1024;

/// An object, or a stretch of generated code.
#[derive(Clone, Copy)]
pub struct Known {
    pub id: u64,
    /// What the loader added to the addresses in the file.
    pub base: usize,
    pub runtime: Option<Runtime>,
    /// The address of its `.eh_frame_hdr`, or 0.
    unwind_table: usize,
}

impl Known {
    /// For a glibc without [`FIND_OBJECT`]. During a `dlclose`, another object may have taken this one's place.
    pub fn unwind_table(&self) -> Option<usize> {
        Some(self.unwind_table).filter(|&table| table != 0 && CLOSING.load(Acquire) == 0)
    }
}

/// Since 2.35, glibc says without a lock which object holds an address.
pub static FIND_OBJECT: Symbol = symbol!("_dl_find_object");
/// How many threads are in `dlclose`.
pub static CLOSING: AtomicUsize = AtomicUsize::new(0);

/// A library whose own threads and locks are not the program's.
#[derive(Clone, Copy, PartialEq)]
pub enum Runtime {
    OpenMp = 1,
    /// Part of MPI, or a device's driver.
    Other = 2,
}

impl Runtime {
    fn of(path: &[u8]) -> Option<Self> {
        const OPENMP: &str = "libgomp libomp. libomp- libiomp libnvomp";
        const OTHERS: &str = "libmpi. libmpich libmpi_ libopen-pal libopen-rte libpmix mca_ libucs libucp libfabric libpsm \
            libOpenCL libpocl libnvidia- libcuda. libamdocl libamdhip libhsa- libigdrcl libintelocl libze_ libMesaOpenCL libRusticl";
        let name = path.rsplit(|&byte| byte == b'/').next()?;
        let is_among = |starts: &str| starts.split(' ').any(|start| name.starts_with(start.as_bytes()));
        is_among(OPENMP).then_some(Self::OpenMp).or(is_among(OTHERS).then_some(Self::Other))
    }
}

struct Entry {
    /// 0 while the entry is being written.
    generation: AtomicU32,
    start: AtomicUsize,
    end: AtomicUsize,
    base: AtomicUsize,
    unwind_table: AtomicUsize,
    id: AtomicU64,
    runtime: AtomicU8,
}

static ENTRIES: [Entry; REMEMBERED] = [const {
    Entry {
        generation: AtomicU32::new(0),
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        base: AtomicUsize::new(0),
        unwind_table: AtomicUsize::new(0),
        id: AtomicU64::new(0),
        runtime: AtomicU8::new(0),
    }
}; REMEMBERED];
static IDS_GIVEN: AtomicUsize = AtomicUsize::new(0);
static GENERATION: AtomicU32 = AtomicU32::new(1);

/// Changes whenever an address may have come to hold other code, or its definition to be in another part.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

pub fn forget_all() {
    GENERATION.fetch_add(1, Relaxed);
}

pub fn knows_any() -> bool {
    IDS_GIVEN.load(Relaxed) > 0
}

pub fn forget_unloaded(lock: &Locked) {
    // Another thread may have loaded something at the same address, whose unwind table lies elsewhere.
    if FIND_OBJECT.initial() == 0 || entries().any(|entry| lock.containing(entry.start.load(Relaxed)).is_none()) {
        forget_all();
    }
}

fn entries() -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().take(IDS_GIVEN.load(Relaxed)).filter(|entry| entry.generation.load(Acquire) == generation())
}

pub fn containing(stream: &Stream, address: usize) -> Option<Known> {
    match entries().find(|entry| (entry.start.load(Relaxed)..entry.end.load(Relaxed)).contains(&address)) {
        Some(entry) => Some(Known {
            id: entry.id.load(Relaxed),
            base: entry.base.load(Relaxed),
            unwind_table: entry.unwind_table.load(Relaxed),
            runtime: [Runtime::OpenMp, Runtime::Other]
                .into_iter()
                .find(|&kind| kind as u8 == entry.runtime.load(Relaxed)),
        }),
        None => define(stream, address),
    }
}

#[cold]
#[inline(never)]
fn define(stream: &Stream, address: usize) -> Option<Known> {
    let generation = generation();
    let mut scratch = sys::uninterrupted(|| Scratch::new(4 * PATH_SIZE))?;
    let (path, lines) = scratch.bytes().split_at_mut(PATH_SIZE);
    let page = address & !0xfff;
    let unknown = Found { extent: page..page + 0x1000, base: 0, unwind_table: 0, path_length: 0, fingerprint: 0 };
    let found = storage::with_descriptors(|| search_maps(address, path, lines)).unwrap_or(unknown);

    let index = IDS_GIVEN.fetch_add(1, Relaxed);
    let known = Known {
        id: index as u64 + 1,
        base: found.base,
        unwind_table: found.unwind_table,
        runtime: Runtime::of(&path[..found.path_length]),
    };
    stream.define(part::OBJECT, &[known.id, found.fingerprint], &[&path[..found.path_length]])?;
    let entry = &ENTRIES[index % REMEMBERED];
    entry.generation.store(0, Release);
    entry.start.store(found.extent.start, Relaxed);
    entry.end.store(found.extent.end, Relaxed);
    entry.base.store(known.base, Relaxed);
    entry.unwind_table.store(known.unwind_table, Relaxed);
    entry.id.store(known.id, Relaxed);
    entry.runtime.store(known.runtime.map_or(0, |kind| kind as u8), Relaxed);
    entry.generation.store(generation, Release);
    Some(known)
}

struct Found {
    extent: Range<usize>,
    base: usize,
    unwind_table: usize,
    path_length: usize,
    fingerprint: u64,
}

/// A line of the maps: `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
struct Mapping<'a> {
    range: Range<usize>,
    is_private_and_readable: bool,
    offset: usize,
    inode: usize,
    path: &'a [u8],
}

impl<'a> Mapping<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let number = |digits: &[u8], radix| usize::from_str_radix(str::from_utf8(digits).ok()?, radix).ok();
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut bounds = fields.next()?.split(|&byte| byte == b'-');
        Some(Self {
            range: number(bounds.next()?, 16)?..number(bounds.next()?, 16)?,
            is_private_and_readable: matches!(fields.next()?, [b'r', _, _, b'p']),
            offset: number(fields.next()?, 16)?,
            inode: number(fields.nth(1)?, 10)?,
            path: fields.next().unwrap_or_default().trim_ascii_start(),
        })
    }
}

/// Leaves the file's path in `path`, and reads through `lines`.
fn search_maps(address: usize, path: &mut [u8], lines: &mut [u8]) -> Result<Found, Errno> {
    let maps = File::open(c"/proc/self/maps", File::READ_ONLY)?;
    // The start of the latest file. An object's zeroed data follows it in a mapping with no path.
    let mut header = 0..0;
    let mut inode = 0;
    let mut path_length = 0;
    let mut filled = 0;
    loop {
        let size = Some(maps.read(&mut lines[filled..])).filter(|&size| size > 0).ok_or(sys::ENOENT)?;
        filled += size;
        let whole = lines[..filled].iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        for mapping in lines[..whole].split(|&byte| byte == b'\n').filter_map(Mapping::parse) {
            if mapping.offset == 0 && mapping.is_private_and_readable && ![0, inode].contains(&mapping.inode) {
                header = mapping.range.clone();
                inode = mapping.inode;
                path_length = mapping.path.len().min(path.len() - 1);
                path[..path_length].copy_from_slice(&mapping.path[..path_length]);
                path[path_length] = 0;
            }
            if mapping.range.contains(&address) {
                let is_near = mapping.inode == inode || (mapping.inode == 0 && mapping.path.is_empty());
                // SAFETY: the header is readable, and the program is using what follows it.
                let object = (is_near && inode != 0).then(|| unsafe { Object::at(header) }).flatten();
                return Ok(match object.filter(|object| object.contains(address)) {
                    Some(object) => describe(object, &path[..=path_length]),
                    None => Found { extent: mapping.range, base: 0, unwind_table: 0, path_length: 0, fingerprint: 0 },
                });
            }
        }
        lines.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

/// The path ends with a NUL.
fn describe(object: Object, path: &[u8]) -> Found {
    let path = CStr::from_bytes_until_nul(path).unwrap_or_default();
    // glibc unloads the modules of `iconv` out of our sight.
    let is_converter = path.to_bytes().split(|&byte| byte == b'/').any(|folder| folder == b"gconv");
    let (size, seconds, nanos) = sys::size_and_date(path).unwrap_or_default();
    Found {
        extent: object.extent(),
        base: object.base,
        unwind_table: object.unwind_table().filter(|_| !is_converter).unwrap_or(0),
        path_length: path.to_bytes().strip_suffix(b" (deleted)").unwrap_or(path.to_bytes()).len(),
        fingerprint: identity::fingerprint(object.build_id(), size, seconds, nanos),
    }
}
