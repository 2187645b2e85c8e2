//! The structs of readers and writers, as the header has them.

use super::{Host, RawEvent, Text};
use crate::writing::Kind;
use std::ffi::{c_char, c_int, c_void};

/// In the order of the C constants, which count from 1.
pub const RECORD_KINDS: [Kind; 13] = [
    Kind::Begin,
    Kind::End,
    Kind::Enter,
    Kind::Leave,
    Kind::SpanBegin,
    Kind::SpanEnd,
    Kind::Instant,
    Kind::Counter,
    Kind::ArrowBegin,
    Kind::ArrowEnd,
    Kind::Send,
    Kind::Receive,
    Kind::Sample,
];

#[repr(C)]
pub struct RawInput {
    pub size: u32,
    pub context: *mut c_void,
    pub name: Text,
    pub length: u64,
    pub line: unsafe extern "C" fn(*const RawInput, *mut usize) -> *mut c_char,
    pub read: unsafe extern "C" fn(*const RawInput, *mut c_void, usize) -> usize,
    pub seek: unsafe extern "C" fn(*const RawInput, u64),
    pub anomaly: unsafe extern "C" fn(*const RawInput, Text, Text),
    pub fail: unsafe extern "C" fn(*const RawInput, Text),
}

#[repr(C)]
pub struct RawItem {
    pub size: u32,
    pub encoding: u32,
    pub time: u64,
    pub process: u64,
    pub thread: u64,
    pub rank: i64,
    pub code: u64,
    pub bytes: *const u8,
    pub length: usize,
}

#[repr(C)]
pub struct RawReader {
    pub abi_major: u32,
    pub size: u32,
    pub name: Text,
    pub summary: Text,
    pub container: u32,
    pub has_one_process: u32,
    pub thread_state_size: usize,
    pub recognize: Option<unsafe extern "C" fn(*const u8, usize) -> c_int>,
    pub open: Option<unsafe extern "C" fn(*const RawInput) -> *mut c_void>,
    pub next: Option<unsafe extern "C" fn(*mut c_void, *const RawInput, *mut RawItem) -> c_int>,
    pub start: Option<unsafe extern "C" fn(*mut c_void, *const Host)>,
    pub play: Option<unsafe extern "C" fn(*mut c_void, *const Host, *const RawEvent)>,
    pub finish: Option<unsafe extern "C" fn(*mut c_void, *const Host)>,
    pub close: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
pub struct RawRecord {
    pub size: u32,
    pub kind: u32,
    pub time: u64,
    pub location: u32,
    pub peer: u32,
    pub name: Text,
    pub class: u32,
    pub path: u32,
    pub id: u64,
    pub start: u64,
    pub own_time: u64,
    pub bytes: u64,
    pub value: f64,
}

#[repr(C)]
pub struct RawLocation {
    pub size: u32,
    pub kind: u32,
    pub parent: u32,
    pub process: u32,
    pub number: u32,
    pub name: Text,
}

#[repr(C)]
pub struct RawFrame {
    pub size: u32,
    pub caller: u32,
    pub name: Text,
    pub class: u32,
}

#[repr(C)]
pub struct RawOutput {
    pub size: u32,
    pub context: *mut c_void,
    pub write: unsafe extern "C" fn(*const RawOutput, *const c_void, usize),
    pub location: unsafe extern "C" fn(*const RawOutput, u32) -> *const RawLocation,
    pub frame: unsafe extern "C" fn(*const RawOutput, u32) -> *const RawFrame,
    pub fail: unsafe extern "C" fn(*const RawOutput, Text),
}

#[repr(C)]
pub struct RawWriter {
    pub abi_major: u32,
    pub size: u32,
    pub name: Text,
    pub summary: Text,
    pub extension: Text,
    pub is_binary: u32,
    pub wants_paths: u32,
    pub create: Option<unsafe extern "C" fn(*const RawOutput) -> *mut c_void>,
    pub record: Option<unsafe extern "C" fn(*mut c_void, *const RawOutput, *const RawRecord)>,
    pub finish: Option<unsafe extern "C" fn(*mut c_void, *const RawOutput)>,
    pub destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}
