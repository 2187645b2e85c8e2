//! The process's peak of memory, and its bytes of file I/O. They are kept in its head, where they outlast a kill.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::{process, storage};
use crate::shared::part::{Head, kind};
use crate::shared::status;
use crate::system::descriptors::with_descriptors;
use crate::system::{files, signals, sys};

const KIBIBYTE: u64 = 1024;

/// `getrusage` goes on giving the peak of the program before an `exec`, which may be that of a far larger parent.
/// So it only tells ours once that is higher.
static INHERITED_PEAK: AtomicU64 = AtomicU64::new(0);
/// A forked child may read and write before it has a head.
static FILE_BYTES: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

#[derive(Clone, Copy)]
pub enum FileUse {
    Read = 0,
    Write = 1,
}

fn kernels_peak() -> u64 {
    let [_, _, _, _, kibibytes, ..] = sys::thread_usage();
    kibibytes
}

/// Signals are blocked.
pub fn begin_process() {
    INHERITED_PEAK.store(kernels_peak(), Relaxed);
}

pub fn forget_parent() {
    INHERITED_PEAK.store(0, Relaxed);
    FILE_BYTES.iter().for_each(|bytes| bytes.store(0, Relaxed));
}

/// Takes the peak as `getrusage` gives it. Gives it in bytes, if it is our own.
pub fn note_peak(kibibytes: u64) -> Option<u64> {
    let bytes = (kibibytes > INHERITED_PEAK.load(Relaxed)).then_some(kibibytes * KIBIBYTE)?;
    storage::existing_head()?.peak_bytes.fetch_max(bytes, Relaxed);
    Some(bytes)
}

pub fn before_exit(head: &Head) {
    let own_peak = |text: &[u8]| status::number(status::field(text, "VmHWM")?.strip_suffix(b" kB")?);
    if process::records(kind::ANY)
        && note_peak(signals::announced(kernels_peak)).is_none()
        && let Ok(Some(kibibytes)) = with_descriptors(|| files::with_process_status(own_peak))
    {
        head.peak_bytes.store(kibibytes * KIBIBYTE, Relaxed);
    }
}

/// `result` is that of a call which gives how many bytes it has moved, or -1.
#[inline]
pub fn count_file_bytes(file_use: FileUse, result: usize) {
    if result as isize > 0 && process::records(kind::PIPES) {
        let so_far = FILE_BYTES[file_use as usize].fetch_add(result as u64, Relaxed) + result as u64;
        if let Some(head) = storage::existing_head() {
            head.file_bytes[file_use as usize].fetch_max(so_far, Relaxed);
        }
    }
}

pub fn describe(head: &Head) {
    head.counts_file_bytes.store((process::records(kind::PIPES) && process::records(kind::STDIO)).into(), Relaxed);
    for (in_head, so_far) in head.file_bytes.iter().zip(&FILE_BYTES) {
        in_head.fetch_max(so_far.load(Relaxed), Relaxed);
    }
}
