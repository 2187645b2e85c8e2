//! One reading of one file by a plugin.

use super::ReaderPlugin;
use super::input::Input;
use std::ffi::c_void;
use std::sync::Arc;
use tracemill_model::{Anomalies, InputFile, Place, ReadError};
use tracemill_sdk::abi::{self, RawItem};
use tracemill_sdk::{Encoding, Nanos};

pub const WORD_SIZE: u8 = 8;
const MOST_PARAMETER_BYTES: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Item {
    pub time: Nanos,
    pub process: u64,
    pub thread: u64,
    pub rank: Option<u32>,
    pub code: u64,
    pub encoding: Encoding,
}

pub struct Items {
    plugin: Arc<ReaderPlugin>,
    file: InputFile,
    input: Input,
    /// What the plugin's `open` returned.
    pub own: *mut c_void,
    /// The parameters of the last item, in the plugin's memory.
    parameters: (*const u8, usize),
}

// SAFETY: the header allows the calls for one `self` to come from any thread.
unsafe impl Send for Items {}

impl Items {
    pub fn open(plugin: &Arc<ReaderPlugin>, file: &InputFile) -> Result<Self, ReadError> {
        let mut input = Input::new(file);
        // SAFETY: the input is valid for the call, as the header promises.
        let own = plugin.raw.open.map_or(std::ptr::null_mut(), |open| input.lend(|input| unsafe { open(input) }));
        let items = Self { plugin: plugin.clone(), file: file.clone(), input, own, parameters: (std::ptr::null(), 0) };
        items.check()?;
        Ok(items)
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Item>, ReadError> {
        let Some(next) = self.plugin.raw.next else { return Ok(None) };
        let mut raw = RawItem {
            size: size_of::<RawItem>() as u32,
            encoding: abi::number_of(&abi::ENCODINGS, Encoding::Packed),
            time: 0,
            process: 0,
            thread: 0,
            rank: -1,
            code: 0,
            bytes: std::ptr::null(),
            length: 0,
        };
        self.parameters = (std::ptr::null(), 0);
        // SAFETY: `own` came from this plugin's `open`, and the rest is valid for the call.
        let found = self.input.lend(|input| unsafe { next(self.own, input, &mut raw) });
        self.check()?;
        if found == 0 {
            return Ok(None);
        }
        let Some(&encoding) = abi::ENCODINGS.get(raw.encoding as usize) else {
            return Err(self.error(format_args!("an item has the unknown encoding {}", raw.encoding)));
        };
        if raw.length > MOST_PARAMETER_BYTES {
            return Err(self.error("an item's parameters pass the limit of 16 MiB"));
        }
        self.parameters = (raw.bytes, raw.length);
        let rank = raw.rank.try_into().ok();
        Ok(Some(Item { time: raw.time, process: raw.process, thread: raw.thread, rank, code: raw.code, encoding }))
    }

    /// Those of the last item.
    pub fn parameters(&self) -> &[u8] {
        // SAFETY: the header requires them to last until the next `next`, which the borrow prevents.
        unsafe { abi::slice(self.parameters.0, self.parameters.1) }
    }

    pub fn place(&self) -> Place {
        self.input.place
    }

    /// Where the line or the bytes that were last asked for begin.
    pub fn last_offset(&self) -> u64 {
        self.input.last_offset
    }

    pub fn damage(&mut self) -> &mut Anomalies {
        &mut self.input.damage
    }

    #[cold]
    pub fn error(&self, cause: impl std::fmt::Display) -> ReadError {
        self.plugin.error(&self.file, self.input.place, cause)
    }

    #[inline]
    fn check(&self) -> Result<(), ReadError> {
        self.input.failure.as_ref().map_or(Ok(()), |cause| Err(self.error(cause)))
    }
}

impl Drop for Items {
    fn drop(&mut self) {
        if let Some(close) = self.plugin.raw.close {
            // SAFETY: `own` came from this plugin's `open`, and is not used again.
            unsafe { close(self.own) }
        }
    }
}
