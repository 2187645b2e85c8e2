//! Which file a code address comes from. The first address in each tells the launcher of it.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

use super::Stream;
use crate::shared::{identity, part};
use crate::system::elf::Object;
use crate::system::loader::Locked;
use crate::system::maps::{self, Holder, PATH_SIZE};
use crate::system::memory::Scratch;
use crate::system::symbol::{Symbol, symbol};
use crate::system::{files, signals};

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
        const OTHERS: &str = "libmpi. libmpich libmpi_ libopen_mpi libopen-pal libopen-rte libpmix mca_ libucs libucp libfabric libpsm \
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
    let mut path = Scratch::new(PATH_SIZE)?;
    let page = address & !0xfff;
    // SAFETY: the program is running the code at the address, or is using the lock there.
    let found = signals::uninterrupted(|| match unsafe { maps::holder_of(address, path.bytes()) } {
        Some(Holder::Object { object, path }) => describe(object, path, address),
        Some(Holder::Mapping(extent)) => Found { extent, ..Found::default() },
        None => Found { extent: page..page + 0x1000, ..Found::default() },
    });

    let index = IDS_GIVEN.fetch_add(1, Relaxed);
    let known = Known {
        id: index as u64 + 1,
        base: found.base,
        unwind_table: found.unwind_table,
        runtime: Runtime::of(found.path),
    };
    stream.define(part::OBJECT, &[known.id, found.fingerprint], &[found.path])?;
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

#[derive(Default)]
struct Found<'a> {
    extent: Range<usize>,
    base: usize,
    unwind_table: usize,
    path: &'a [u8],
    fingerprint: u64,
}

fn describe<'a>(object: Object, path: &'a CStr, address: usize) -> Found<'a> {
    // glibc unloads the modules of `iconv` out of our sight.
    let is_converter = path.to_bytes().split(|&byte| byte == b'/').any(|folder| folder == b"gconv");
    let file = files::status(path).unwrap_or_default();
    super::interpreter::recognise(&object, path.to_bytes());
    Found {
        extent: object.stretch_around(address),
        base: object.base,
        unwind_table: object.unwind_table().filter(|_| !is_converter).unwrap_or(0),
        path: path.to_bytes().strip_suffix(b" (deleted)").unwrap_or(path.to_bytes()),
        fingerprint: identity::fingerprint(object.build_id(), file.size, file.modified_seconds, file.modified_nanos),
    }
}
