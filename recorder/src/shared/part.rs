//! What the launcher and the recorded processes share: a folder with a [`Session`], and a `NAME.part` for each process.
//!
//! ```text
//! | Head, in the first block | ChunkHead, events, free | ChunkHead, events, free | ...
//! ```
//!
//! The events are laid out in full, which is quickest to write. The launcher compresses them.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

/// The variable that names the folder of the parts.
pub const FOLDER_VARIABLE: &str = "TRACEMILL_RECORDING";
pub const SESSION_FILE: &str = "session";

/// The kinds of events, as bits.
pub mod kind {
    pub const ANNOTATIONS: u64 = 1;
    pub const CALLS: u64 = 1 << 1;
    pub const OPENMP: u64 = 1 << 2;
    pub const OPENCL: u64 = 1 << 3;
    pub const MPI: u64 = 1 << 4;
    pub const THREADS: u64 = 1 << 5;
    pub const SAMPLES: u64 = 1 << 6;
    pub const BLOCKING: u64 = 1 << 7;
    pub const FUTEXES: u64 = 1 << 8;
    pub const YIELDS: u64 = 1 << 9;
    pub const PIPES: u64 = 1 << 10;
    pub const STDIO: u64 = 1 << 11;
    pub const CHILDREN: u64 = 1 << 12;
    pub const ANY: u64 = u64::MAX;
    /// What is recorded of MPI's launchers.
    pub const OF_LAUNCHERS: u64 = !(THREADS | SAMPLES | BLOCKING | FUTEXES | YIELDS | PIPES | STDIO);
}

/// What a process wants the user to know, as bits.
pub mod notice {
    pub const OTHER_HOST: u64 = 1;
    pub const OTHER_OPENMP_TOOL: u64 = 1 << 1;
    pub const UNKNOWN_MPI: u64 = 1 << 2;
    pub const FOREIGN_PROGRAM: u64 = 1 << 3;
    pub const LIBRARY_OUT_OF_REACH: u64 = 1 << 4;
    pub const IN_SANDBOX: u64 = 1 << 5;
    pub const STATIC_PROGRAM: u64 = 1 << 6;
    pub const PROGRAM_SETS_ID: u64 = 1 << 7;
    pub const UNKNOWN_PYTHON: u64 = 1 << 8;
    pub const PYTHON_UNREADABLE: u64 = 1 << 9;
    pub const NO_UNWINDER: u64 = 1 << 16;
    pub const SANITIZER: u64 = 1 << 17;
    pub const THREAD_NOT_SAMPLED: u64 = 1 << 18;
    pub const SIGNAL_TAKEN: u64 = 1 << 19;
    pub const RATE_REFUSED: u64 = 1 << 20;
    pub const OLD_KERNEL: u64 = 1 << 21;
    pub const NO_C_LIBRARY: u64 = 1 << 22;
    pub const STACK_REPLACED: u64 = 1 << 23;
}

/// In the place of an error number: the recording has reached `--max-size`.
pub const SIZE_LIMIT_REACHED: i32 = 1 << 16;
/// Likewise: the process is about to limit its system calls.
pub const SANDBOXED: i32 = SIZE_LIMIT_REACHED + 1;
/// Likewise: the process has its future memory locked, under a limit.
pub const LOCKS_MEMORY: i32 = SIZE_LIMIT_REACHED + 2;
/// Likewise: files could only have been opened among the program's own descriptors.
pub const NO_HELPER: i32 = SIZE_LIMIT_REACHED + 3;

/// The head of a part takes this much.
pub const BLOCK: usize = 4096;
/// Chunks start and end at multiples of this.
pub const SMALLEST_CHUNK: usize = 256;
/// A huge page: where the file system can, it then maps a chunk in one step.
pub const LARGEST_CHUNK: usize = 2 << 20;
pub const CHUNK_MAGIC: u64 = u64::from_le_bytes(*b"tm-chunk");

pub const WORDS_HEAD: usize = 14;
pub const PACKED_HEAD: usize = 17;

/// In the place of a thread's number: the chunk holds definitions.
pub const DEFINITIONS: u64 = 0;
/// Likewise: it holds [`TallyEntry`]s, which the launcher adds up.
pub const TALLIES: u64 = u64::MAX;
/// A definition that the launcher turns into a `SITE`: site, object, address in the object.
pub const UNNAMED_SITE: u32 = 0x544d_ffff;
/// Likewise for a `FRAME`.
pub const UNNAMED_FRAME: u32 = 0x544d_fffd;
/// A definition for the launcher alone: object, its file's fingerprint; text: its path.
pub const OBJECT: u32 = 0x544d_fffe;
/// Likewise: a signal kills another process: its id or 0 if that is not known, the signal.
pub const KILLED: u32 = 0x544d_fffc;
/// Likewise: the process asks one that runs the same program to end, as a pool does: its id, the signal.
pub const WORKER_DISMISSED: u32 = 0x544d_fffb;

/// Likewise, packed: a [`PythonCode`], and then its name, its file and its table of lines as the interpreter has them.
pub const PYTHON_CODE: u32 = 0x544d_fffa;
/// A definition that the launcher turns into a `FRAME`: frame, its [`PYTHON_CODE`], the offset in the bytecode.
pub const PYTHON_FRAME: u32 = 0x544d_fff9;
/// In the place of an object: the address lies in no file.
pub const NO_OBJECT: u64 = 0;

pub struct PythonCode {
    pub id: u32,
    pub minor_version: u32,
    pub first_line: u32,
    /// Of the name and of the file: the bytes in a character, and in all.
    pub widths: [u32; 2],
    pub sizes: [u32; 2],
}

impl PythonCode {
    pub const SIZE: usize = 28;

    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let Self { id, minor_version, first_line, widths, sizes } = *self;
        let numbers = [id, minor_version, first_line, widths[0], widths[1], sizes[0], sizes[1]];
        core::array::from_fn(|index| numbers[index / 4].to_le_bytes()[index % 4])
    }

    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Self {
        let number = |index: usize| u32::from_le_bytes(core::array::from_fn(|byte| bytes[4 * index + byte]));
        let [id, minor_version, first_line] = [0, 1, 2].map(number);
        Self { id, minor_version, first_line, widths: [3, 4].map(number), sizes: [5, 6].map(number) }
    }
}

/// The launcher writes this, and every process maps it.
#[derive(Default)]
#[repr(C)]
pub struct Session {
    pub host: AtomicU64,
    /// The [`kind`]s to record.
    pub kinds: AtomicU64,
    /// The clock's scale, or zeroes where the kernel's call is used.
    pub scale: [AtomicU64; 3],
    /// The launcher's process id, and when it started the program.
    pub launcher: AtomicU64,
    pub spawned: AtomicU64,
    /// The bytes that all parts may take together, and those that they have taken.
    pub size_limit: AtomicU64,
    pub size: AtomicU64,
    /// The free bytes of the disk that belong to the program.
    pub space_to_leave: AtomicU64,
    /// How many processes could not make their part, and the last one's error number.
    pub unrecorded: AtomicU64,
    pub unrecorded_cause: AtomicU64,
    /// The [`notice`]s.
    pub notices: AtomicU64,
    /// Nanoseconds between samples, or 0 for the kernel's tick.
    pub sample_period: AtomicU64,
    /// Instrumented calls that are shorter, in nanoseconds, or deeper than these are dropped.
    pub shortest_call: AtomicU64,
    pub deepest_call: AtomicU64,
    /// 1 if constructs that fire too often are only counted.
    pub has_budget: AtomicU64,
    /// 1 if this kernel's CPU-time timers can make a system call fail with `EINTR`.
    pub clocks_interrupt_calls: AtomicU64,
    /// The launcher's own `status::system_call_filters`.
    pub filters: AtomicU64,
    /// 1 unless those filters forbid `process_vm_readv`.
    pub may_copy_memory: AtomicU64,
    /// The signal by which the first child crashed that a process has reaped, or 0.
    pub child_crash: AtomicU64,
    pub socket_peers: SocketPeers,
}

/// For the sockets of the latest pairs: the inode in the upper half, and its peer's in the lower.
#[repr(C)]
pub struct SocketPeers(pub [AtomicU64; 1024]);

impl Default for SocketPeers {
    fn default() -> Self {
        Self([const { AtomicU64::new(0) }; 1024])
    }
}

/// A short name, filled up with zeroes.
#[derive(Default)]
#[repr(C)]
pub struct ShortText([AtomicU64; 8]);

impl ShortText {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; 8])
    }

    /// What does not fit is left out.
    pub fn set(&self, text: &[u8]) {
        for (index, word) in self.0.iter().enumerate() {
            let bytes = core::array::from_fn(|byte| text.get(8 * index + byte).copied().unwrap_or(0));
            word.store(u64::from_le_bytes(bytes), Relaxed);
        }
    }

    pub fn get(&self) -> [u8; 64] {
        core::array::from_fn(|index| self.0[index / 8].load(Relaxed).to_le_bytes()[index % 8])
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Head {
    pub pid: AtomicU64,
    pub parent: AtomicU64,
    pub started: AtomicU64,
    /// 1 once the process exits in good order.
    pub exited: AtomicU64,
    pub interrupted: AtomicU64,
    pub bad_annotations: AtomicU64,
    /// The error number that stopped the recording, or 0.
    pub stopped_by: AtomicU64,
    /// From `MPI_Init` on: the rank, the size of its world, and a number that its job shares or 0.
    pub rank: AtomicU64,
    pub world_size: AtomicU64,
    pub job: AtomicU64,
    /// How often the process has started MPI or a session of it, and how often it has begun to end one.
    pub mpi_starts: AtomicU64,
    pub mpi_ends: AtomicU64,
    /// The CPU time that the process had used when it started to record. That of the programs before an `exec` counts too.
    pub earlier_time: AtomicU64,
    /// Likewise, when it exited.
    pub final_time: AtomicU64,
    /// 1 if it is a child of `fork` that runs its parent's program.
    pub is_forked: AtomicU64,
    /// 1 if all its threads are sampled.
    pub is_sampled: AtomicU64,
    /// The most memory that it has been seen to have, or 0.
    pub peak_bytes: AtomicU64,
    /// 1 if its reads and writes of files are seen; and the bytes of each.
    pub counts_file_bytes: AtomicU64,
    pub file_bytes: [AtomicU64; 2],
    pub command: ShortText,
    pub first_file: ShortText,
}

#[derive(Default)]
#[repr(C)]
pub struct ChunkHead {
    pub magic: AtomicU64,
    pub size: AtomicU64,
    /// The thread's number in order of first event.
    pub thread: AtomicU64,
    /// The size of the thread's chunks before this one, which gives their order.
    pub earlier_bytes: AtomicU64,
    /// Bytes of whole events, stored after each one.
    pub used: AtomicU64,
    /// Where the launcher has put the events, once it has compressed them; and else 0.
    pub compressed_at: AtomicU64,
}

#[repr(C)]
pub struct TallyEntry {
    /// 0 while the entry is free.
    pub key: AtomicU64,
    pub count: AtomicU64,
}

/// In the place of a construct: the count is of nanoseconds in waits for counted locks.
pub const TIME_IN_SHORT_WAITS: u64 = 255;

#[inline]
pub fn tally_key(construct: u64, site: u64) -> u64 {
    construct << 32 | site
}

/// The construct and the site in a key.
pub fn tally_key_parts(key: u64) -> (u64, u64) {
    (key >> 32, key & u64::from(u32::MAX))
}

/// The bytes before a regular event's words.
#[inline]
pub fn words_head(time: u64, code: u32, count: usize) -> [u8; WORDS_HEAD] {
    let mut head = [0; WORDS_HEAD];
    head[..8].copy_from_slice(&time.to_le_bytes());
    head[8..12].copy_from_slice(&code.to_le_bytes());
    head[13] = count as u8;
    head
}

/// The bytes before a packed event's payload.
pub fn packed_head(time: u64, code: u32, size: usize) -> [u8; PACKED_HEAD] {
    let mut head = [0; PACKED_HEAD];
    head[..12].copy_from_slice(&words_head(time, code, 0)[..12]);
    head[12] = 2;
    head[13..].copy_from_slice(&(size as u32).to_le_bytes());
    head
}
