//! Presents a Rust [`Reader`] as a C one. No panic crosses the boundary.

use super::export::{attempt, copy_of, destroy, event_of, remember_panics, with};
use super::*;
use crate::reading::{Input, Reader};
use crate::timeline::Sealed;
use std::ffi::c_int;

/// Makes a [`Reader`](crate::reading::Reader) a plugin of a `cdylib` crate.
///
/// A panic in the reader ends the run with an error that names it.
#[macro_export]
macro_rules! export_reader {
    ($reader:ty) => {
        // The name is that of a symbol which tracemill looks for, so nothing else has it.
        #[unsafe(no_mangle)]
        extern "C" fn tracemill_reader_entry() -> *const $crate::abi::RawReader {
            $crate::abi::reader_descriptor::<$reader>()
        }
    };
}

/// It is never freed: the host may use it while the library is loaded.
pub fn reader_descriptor<R: Reader>() -> *const RawReader {
    remember_panics();
    Box::leak(Box::new(RawReader {
        abi_major: MAJOR,
        size: size_of::<RawReader>() as u32,
        name: to_c(R::NAME).into_raw(),
        summary: to_c(R::SUMMARY).into_raw(),
        container: R::CODES.map_or(0, |container| number_of(&CONTAINER, container) + 1),
        has_one_process: R::HAS_ONE_PROCESS.into(),
        thread_state_size: 0,
        recognize: Some(recognize::<R>),
        open: Some(open::<R>),
        next: Some(next::<R>),
        start: Some(start::<R>),
        play: Some(play::<R>),
        finish: Some(finish::<R>),
        close: Some(destroy::<R>),
    }))
}

/// The input of the call in progress. Every host that has readers has all of its functions.
struct RemoteInput<'a>(&'a RawInput);

impl Sealed for RemoteInput<'_> {}

impl std::io::Read for RemoteInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        // SAFETY: the buffer has that many bytes.
        Ok(unsafe { (self.0.read)(self.0, buffer.as_mut_ptr().cast(), buffer.len()) })
    }
}

impl Input for RemoteInput<'_> {
    fn name(&self) -> Cow<'_, str> {
        // SAFETY: the name lasts as long as the input.
        unsafe { from_c(self.0.name) }
    }

    fn length(&self) -> u64 {
        self.0.length
    }

    fn line(&mut self) -> Option<Cow<'_, str>> {
        let mut length = 0;
        // SAFETY: a line has that many bytes until the next one is asked for, which the borrow prevents.
        unsafe {
            let line = (self.0.line)(self.0, &mut length);
            (!line.is_null()).then(|| String::from_utf8_lossy(slice(line.cast(), length)))
        }
    }

    fn seek(&mut self, offset: u64) {
        // SAFETY: the input is the host's own.
        unsafe { (self.0.seek)(self.0, offset) }
    }

    fn anomaly(&mut self, kind: &str, advice: &str) {
        // SAFETY: both strings outlive the call.
        unsafe { (self.0.anomaly)(self.0, to_c(kind).as_ptr(), to_c(advice).as_ptr()) }
    }
}

/// Only the callbacks below use it, with the input that they are passed.
fn reading<T>(input: *const RawInput, action: impl FnOnce(&mut dyn Input) -> crate::reading::Result<T>) -> Option<T> {
    // SAFETY: the host passes an input that is valid for the call.
    let input = unsafe { &*input };
    // SAFETY: the string outlives the call.
    attempt(|| action(&mut RemoteInput(input))).map_err(|cause| unsafe { (input.fail)(input, cause.as_ptr()) }).ok()
}

extern "C" fn recognize<R: Reader>(head: *const u8, length: usize) -> c_int {
    // SAFETY: the host passes that many bytes.
    let head = unsafe { slice(head, length) };
    attempt(|| Ok(R::recognize(head))).unwrap_or(false).into()
}

extern "C" fn open<R: Reader>(input: *const RawInput) -> *mut c_void {
    reading(input, R::open).map_or(std::ptr::null_mut(), |reader| Box::into_raw(Box::new(reader)).cast())
}

extern "C" fn next<R: Reader>(reader: *mut c_void, input: *const RawInput, raw: *mut RawItem) -> c_int {
    // SAFETY: the host passes what `open` returned, and an item that has all of the first release's fields.
    let (Some(reader), Some(raw)) = (unsafe { reader.cast::<R>().as_mut() }, unsafe { raw.as_mut() }) else { return 0 };
    let Some(item) = reading(input, |input| reader.next(input)).flatten() else { return 0 };
    *raw = RawItem {
        size: raw.size,
        encoding: number_of(&ENCODINGS, item.encoding),
        time: item.time,
        process: item.process,
        thread: item.thread,
        rank: item.rank.map_or(-1, i64::from),
        code: item.code,
        bytes: item.bytes.as_ptr(),
        length: item.bytes.len(),
    };
    1
}

extern "C" fn start<R: Reader>(reader: *mut c_void, host: *const Host) {
    with(reader, host, |reader: &mut R, timeline| reader.start(timeline));
}

extern "C" fn play<R: Reader>(reader: *mut c_void, host: *const Host, raw: *const RawEvent) {
    with(reader, host, |reader: &mut R, timeline| {
        reader.play(&event_of(&copy_of(raw)), timeline).unwrap_or_else(|cause| timeline.fail(&cause.to_string()));
    });
}

extern "C" fn finish<R: Reader>(reader: *mut c_void, host: *const Host) {
    with(reader, host, |reader: &mut R, timeline| reader.finish(timeline));
}
