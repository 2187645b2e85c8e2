//! The file, as a reader plugin sees it.

use std::ffi::{CString, c_char, c_void};
use std::io::{self, BufRead, BufReader, Read};
use tracemill_formats::shared::text::drop_mark;
use tracemill_model::{Anomalies, Anomaly, InputFile, Place};
use tracemill_sdk::abi::{RawInput, Text, from_c, to_c};

const MOST_LINE_BYTES: usize = 1 << 20;

pub struct Input {
    file: InputFile,
    name: CString,
    bytes: BufReader<FromOffset>,
    offset: u64,
    /// The lines read so far, for as long as nothing else was.
    lines: Option<u64>,
    line: Vec<u8>,
    /// Of what was last asked for.
    pub place: Place,
    pub last_offset: u64,
    pub damage: Anomalies,
    pub failure: Option<String>,
}

struct FromOffset {
    file: InputFile,
    offset: u64,
}

impl Read for FromOffset {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(self.offset, buffer).map_err(|error| io::Error::other(error.cause))?;
        self.offset += length as u64;
        Ok(length)
    }
}

impl Input {
    pub fn new(file: &InputFile) -> Self {
        Self {
            file: file.clone(),
            name: to_c(file.name()),
            bytes: BufReader::with_capacity(file.pool().buffer_size(), FromOffset { file: file.clone(), offset: 0 }),
            offset: 0,
            lines: Some(0),
            line: Vec::new(),
            place: Place::WholeFile,
            last_offset: 0,
            damage: Anomalies::default(),
            failure: None,
        }
    }

    /// Lends it to a plugin for one call.
    pub fn lend<T>(&mut self, call: impl FnOnce(&RawInput) -> T) -> T {
        call(&RawInput {
            size: size_of::<RawInput>() as u32,
            name: self.name.as_ptr(),
            length: self.file.size(),
            context: std::ptr::from_mut(self).cast(),
            line,
            read,
            seek,
            anomaly,
            fail,
        })
    }

    fn fail(&mut self, cause: impl ToString) {
        self.failure.get_or_insert_with(|| cause.to_string());
    }

    /// Leaves it in `self.line`, with a NUL after it.
    fn next_line(&mut self) -> Option<usize> {
        if self.failure.is_some() || self.offset >= self.file.size() {
            return None;
        }
        self.lines = self.lines.map(|lines| lines + 1);
        self.place = self.lines.map_or(Place::Byte(self.offset), Place::Line);
        self.last_offset = self.offset;
        self.line.clear();
        let read = self.bytes.by_ref().take(MOST_LINE_BYTES as u64 + 3).read_until(b'\n', &mut self.line);
        let length = read.map_err(|error| self.fail(error)).ok()?;
        if self.offset == 0 {
            // A plugin may seek to any byte of the file, so it gets the bytes as they are, and nothing is transcoded.
            drop_mark(&mut self.line);
        }
        self.offset += length as u64;
        self.line.pop_if(|last| *last == b'\n');
        self.line.pop_if(|last| *last == b'\r');
        if self.line.len() >= MOST_LINE_BYTES {
            self.fail("a line passes the limit of 1 MiB");
            return None;
        }
        self.line.push(0);
        Some(self.line.len() - 1)
    }

    fn next_bytes(&mut self, buffer: &mut [u8]) -> usize {
        let length = self.file.size().saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        self.lines = None;
        self.place = Place::Byte(self.offset);
        self.last_offset = self.offset;
        self.offset += length as u64;
        self.bytes.read_exact(&mut buffer[..length]).map_err(|error| self.fail(error)).map_or(0, |()| length)
    }

    fn go_to(&mut self, offset: u64) {
        let buffered = self.bytes.buffer().len();
        match offset.checked_sub(self.offset).filter(|&ahead| ahead <= buffered as u64) {
            Some(ahead) => self.bytes.consume(ahead as usize),
            None => {
                self.bytes.consume(buffered);
                self.bytes.get_mut().offset = offset;
            }
        }
        self.offset = offset;
        self.lines = (offset == 0).then_some(0);
    }
}

/// # Safety
/// `raw` is what [`Input::lend`] passed to the call in progress.
unsafe fn input<'a>(raw: *const RawInput) -> &'a mut Input {
    // SAFETY: the caller's promise.
    unsafe { &mut *(*raw).context.cast() }
}

unsafe extern "C" fn line(raw: *const RawInput, length: *mut usize) -> *mut c_char {
    // SAFETY: here and below, the header binds a plugin to pass the input of its call, and valid pointers.
    let (input, length) = unsafe { (input(raw), length.as_mut()) };
    let Some(found) = input.next_line() else { return std::ptr::null_mut() };
    length.into_iter().for_each(|length| *length = found);
    input.line.as_mut_ptr().cast()
}

unsafe extern "C" fn read(raw: *const RawInput, buffer: *mut c_void, length: usize) -> usize {
    if buffer.is_null() {
        return 0;
    }
    // SAFETY: as above.
    unsafe { input(raw).next_bytes(std::slice::from_raw_parts_mut(buffer.cast(), length)) }
}

unsafe extern "C" fn seek(raw: *const RawInput, offset: u64) {
    // SAFETY: as above.
    unsafe { input(raw) }.go_to(offset);
}

unsafe extern "C" fn anomaly(raw: *const RawInput, kind: Text, advice: Text) {
    // SAFETY: as above.
    let (input, kind, advice) = unsafe { (input(raw), from_c(kind), from_c(advice)) };
    input.damage.record(Anomaly { kind: &kind, advice: &advice }, 1, input.file.name(), input.place);
}

unsafe extern "C" fn fail(raw: *const RawInput, cause: Text) {
    // SAFETY: as above.
    unsafe { input(raw).fail(from_c(cause)) }
}
