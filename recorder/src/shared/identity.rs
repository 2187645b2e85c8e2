//! Numbers that tell hosts and files apart, which the launcher and the injected library must compute alike.

use core::ffi::CStr;

/// FNV-1a of the pieces, end to end. It is never 0, which stands for "unknown".
pub fn hash(pieces: &[&[u8]]) -> u64 {
    let add = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    pieces.iter().copied().flatten().fold(0xcbf2_9ce4_8422_2325, add).max(1)
}

/// Processes with the same number read the same clock: that of one boot, in one time namespace.
/// `read` fills a buffer from the start of a file, and gives the size.
pub fn host(read: impl Fn(&CStr, &mut [u8]) -> usize) -> u64 {
    let mut text = [0; 128];
    let boot_size = read(c"/proc/sys/kernel/random/boot_id", &mut text);
    let offsets_size = read(c"/proc/self/timens_offsets", &mut text[boot_size..]);
    hash(&[&text[..boot_size + offsets_size]])
}

/// Changes when an object is rebuilt.
pub fn fingerprint(build_id: Option<&[u8]>, size: u64, modified_seconds: i64, modified_nanos: u32) -> u64 {
    match build_id {
        Some(build_id) => hash(&[build_id]),
        None => hash(&[&size.to_le_bytes(), &modified_seconds.to_le_bytes(), &modified_nanos.to_le_bytes()]),
    }
}
