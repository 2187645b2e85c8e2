//! What one process leaves for the launcher: `NAME.part`, and its definitions in `NAME.defs`.
//!
//! ```text
//! | Head, in the first block | ChunkHead, events, free | ChunkHead, events, free | ...
//! ```
//!
//! The events are LiTL already. The launcher only has to write links and headers around them.

use std::sync::atomic::AtomicU64;

/// The variable that names the folder of the parts.
pub const FOLDER_VARIABLE: &str = "TRACEMILL_RECORDING";
/// The variable that holds the clock's scale, when the cycle counter is used.
pub const CLOCK_VARIABLE: &str = "TRACEMILL_CLOCK";

/// Chunks start and end at multiples of this.
pub const BLOCK: usize = 4096;
/// A huge page: where the file system can, it then maps a chunk in one step.
pub const LARGEST_CHUNK: usize = 2 << 20;
pub const CHUNK_MAGIC: u64 = u64::from_le_bytes(*b"tm-chunk");

/// The LiTL event that closes a chunk, for which each chunk keeps room.
pub const LINK_CODE: u32 = 13;
pub const LINK_SIZE: usize = 22;
pub const WORDS_HEAD: usize = 14;
pub const PACKED_HEAD: usize = 17;

/// A definition that the launcher turns into a `SITE`: site, address in the object; text: its path.
pub const UNNAMED_SITE: u32 = 0x544d_ffff;

#[repr(C)]
pub struct Head {
    pub pid: AtomicU64,
    pub started: AtomicU64,
    pub interrupted: AtomicU64,
    pub bad_annotations: AtomicU64,
    /// The error number that stopped the recording, or 0.
    pub stopped_by: AtomicU64,
}

#[repr(C)]
pub struct ChunkHead {
    pub magic: AtomicU64,
    pub size: AtomicU64,
    /// The thread's number in order of first event.
    pub thread: AtomicU64,
    /// Bytes of whole events, stored after each one.
    pub used: AtomicU64,
}

/// The bytes before a regular event's words.
#[inline(always)]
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
