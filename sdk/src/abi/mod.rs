//! The plugin boundary: the structs of `include/tracemill_module.h`, which documents them.
//!
//! The other side may be of another release, so a struct with a `size` crosses as a pointer, and
//! only that many of its bytes are touched.

mod export;
mod export_reader;
mod export_writer;
mod fact;
mod formats;
mod remote;
#[cfg(test)]
mod tests;

pub use export::descriptor;
pub use export_reader::reader_descriptor;
pub use export_writer::writer_descriptor;
pub use fact::RawFact;
pub use formats::*;

use crate::{At, Class, Container, Containers, Encoding, LocationKind};
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;

pub const MAJOR: u32 = 1;
pub const HAS_COLOR: u32 = 0x100_0000;

/// Each list gives the C constants in order.
pub const CLASSES: [Class; 3] = [Class::Work, Class::Runtime, Class::Wait];
pub const ENCODINGS: [Encoding; 3] = [Encoding::Words, Encoding::Packed, Encoding::Raw];
pub const LOCATION_KINDS: [LocationKind; 4] =
    [LocationKind::Process, LocationKind::Thread, LocationKind::Device, LocationKind::Queue];
/// These two count from 1.
pub const CONTAINERS: [Containers; 3] = [Containers::Fxt, Containers::Litl, Containers::Both];
pub const CONTAINER: [Container; 2] = [Container::Fxt, Container::Litl];

#[inline]
pub fn number_of<T: PartialEq>(list: &[T], item: T) -> u32 {
    list.iter().position(|other| *other == item).unwrap_or(0) as u32
}

pub type Text = *const c_char;

/// C cannot hold a NUL inside a string, so one becomes U+FFFD.
pub fn to_c(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// # Safety
/// `text` is null, or a string that outlives `'a`.
pub unsafe fn from_c<'a>(text: Text) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// # Safety
/// `items` is null, or has `count` items that outlive `'a`.
#[inline]
pub unsafe fn slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if items.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(items, count) } }
}

/// Copies a struct that another version may have made shorter or longer. What it lacks is zero.
///
/// # Safety
/// `source` has `size` bytes, and all zeros are a valid `T`.
#[inline]
pub unsafe fn read_sized<T>(source: *const T, size: u32) -> T {
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise, and no more is copied than either side has.
    unsafe {
        if size as usize >= size_of::<T>() {
            return source.read();
        }
        std::ptr::copy_nonoverlapping(source.cast::<u8>(), copy.as_mut_ptr().cast(), size as usize);
        copy.assume_init()
    }
}

#[repr(C)]
pub struct RawEvent {
    pub size: u32,
    pub process: u32,
    pub at: At,
    pub code: u64,
    pub tid: u64,
    pub bytes: *const u8,
    pub length: usize,
    pub encoding: u8,
    pub word_size: u8,
    pub big_endian: u8,
    pub thread_state: *mut c_void,
    pub process_state: *mut c_void,
}

#[repr(C)]
pub struct RawProbe {
    pub size: u32,
    pub wants_more: u32,
    pub file_name: Text,
    pub rank: i64,
    pub group: u64,
    pub sync_time: u64,
    pub dialect: u64,
    pub error: Text,
    pub origin: crate::Origin,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct RawProcess {
    pub size: u32,
    pub container: u32,
    pub at: At,
    pub rank: i64,
    pub dialect: u64,
    pub process_state: *mut c_void,
}

#[repr(C)]
pub struct RawState {
    pub size: u32,
    pub class: u32,
    pub name: Text,
    pub color: u32,
    pub line: u32,
    pub file: Text,
    pub object: Text,
    pub eztrace_name: Text,
    pub background: u32,
}

#[repr(C)]
pub struct RawValue {
    pub name: u32,
    pub kind: u32,
    pub content: Content,
}

#[repr(C)]
pub union Content {
    pub bits: u64,
    pub text: Text,
    pub path: *const Text,
}

impl RawValue {
    pub const NULL: u32 = 0;
    pub const INT: u32 = 1;
    pub const UINT: u32 = 2;
    pub const FLOAT: u32 = 3;
    pub const TEXT: u32 = 4;
    pub const PATH: u32 = 5;
}

#[repr(C)]
pub struct RawTable {
    pub size: u32,
    pub in_summary: u32,
    pub name: Text,
    pub title: Text,
    pub columns: *const Text,
    pub column_count: usize,
    pub cells: *const RawValue,
    pub row_count: usize,
    pub order: Text,
    pub bar: Text,
    pub tree: Text,
}

#[repr(C)]
pub struct Host {
    pub size: u32,
    pub context: *mut c_void,
    pub state: unsafe extern "C" fn(*const Host, *const RawState) -> u32,
    pub counter: unsafe extern "C" fn(*const Host, Text, Text) -> u32,
    pub name: unsafe extern "C" fn(*const Host, Text) -> u32,
    pub communicator: unsafe extern "C" fn(*const Host, Text, *const u32, usize) -> u32,
    pub location: unsafe extern "C" fn(*const Host, u32, u32, Text) -> u32,
    pub label: unsafe extern "C" fn(*const Host, u32, Text),
    pub end_location: unsafe extern "C" fn(*const Host, At),
    pub push: unsafe extern "C" fn(*const Host, At, u32, *const RawValue, usize),
    pub pop: unsafe extern "C" fn(*const Host, At),
    pub leave: unsafe extern "C" fn(*const Host, At, u32),
    pub replace: unsafe extern "C" fn(*const Host, At, u32),
    pub top: unsafe extern "C" fn(*const Host, u32) -> i64,
    pub span_begin: unsafe extern "C" fn(*const Host, At, u32, *const RawValue, usize) -> u64,
    pub span_end: unsafe extern "C" fn(*const Host, u64, u64),
    pub instant: unsafe extern "C" fn(*const Host, At, u32, *const RawValue, usize),
    pub set: unsafe extern "C" fn(*const Host, At, u32, f64),
    pub add: unsafe extern "C" fn(*const Host, At, u32, f64),
    pub arrow_begin: unsafe extern "C" fn(*const Host, At, u32, u64),
    pub arrow_end: unsafe extern "C" fn(*const Host, At, u32, u64),
    pub fact: unsafe extern "C" fn(*const Host, At, *const RawFact),
    pub hold: unsafe extern "C" fn(*const Host, At) -> u32,
    pub release: unsafe extern "C" fn(*const Host, u32),
    pub anomaly: unsafe extern "C" fn(*const Host, Text, Text),
    pub table: unsafe extern "C" fn(*const Host, *const RawTable),
    pub process_number: unsafe extern "C" fn(*const Host, u32) -> u32,
    pub symbol: unsafe extern "C" fn(*const Host, u64) -> Text,
    pub setting: unsafe extern "C" fn(*const Host, Text) -> Text,
    pub fail: unsafe extern "C" fn(*const Host, Text),
    pub stack: unsafe extern "C" fn(*const Host, u32, u32) -> u32,
}

#[repr(C)]
pub struct RawClaim {
    pub first: u64,
    pub last: u64,
    pub containers: u32,
    pub passive: u32,
}

pub type Callback<T> = Option<unsafe extern "C" fn(*mut c_void, *const Host, *const T)>;

#[repr(C)]
pub struct RawModule {
    pub abi_major: u32,
    pub size: u32,
    pub name: Text,
    pub summary: Text,
    pub claims: *const RawClaim,
    pub claim_count: usize,
    pub thread_state_size: usize,
    pub process_state_size: usize,
    pub probe: Option<unsafe extern "C" fn(*const RawEvent, *mut RawProbe)>,
    pub create: Option<unsafe extern "C" fn(*const Host) -> *mut c_void>,
    pub process_start: Callback<RawProcess>,
    pub thread_start: Callback<RawEvent>,
    pub event: Callback<RawEvent>,
    pub process_end: Callback<RawProcess>,
    pub finish: Option<unsafe extern "C" fn(*mut c_void, *const Host)>,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void)>,
    pub is_divisible: u32,
}
