//! The events of one block, to bytes and back.
//!
//! A program makes the same calls with the same arguments in the same order, again and again. So a block spells out each
//! distinct *form* of event once, and expects after it the form that followed it last time. Most events are then only the
//! time since the one before. What is left is compressed by zlib, whose checksum also tells of damage.
//!
//! ```text
//! event   time since the last × 2, + 1 if the form is not the expected one
//!         then that form's number, or 0 for a new one
//!         then for a new form: code; size × 2, + 1 if it is packed; its bytes
//! ```

use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use prost::encoding::encode_varint;
use rustc_hash::FxHashMap;
use std::io::{self, Read, Write};
use tracemill_sdk::Nanos;

/// A reader keeps one block of each thread that is alive.
const USUAL: usize = 32 << 10;
/// Before compression or after. Only a single event makes a block larger than usual.
pub const LARGEST: usize = 32 << 20;
/// In the place of a form's number.
const NEW: u32 = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    pub time: Nanos,
    pub code: u32,
    pub is_packed: bool,
    /// Its words or its payload.
    pub body: &'a [u8],
}

pub struct Block {
    pub first_time: Nanos,
    pub bytes: Vec<u8>,
}

type Spelling<'a> = (u32, bool, &'a [u8]);

/// The events of one thread, as blocks.
pub fn encode<'a>(
    events: impl Iterator<Item = Event<'a>>,
    mut take: impl FnMut(Block) -> io::Result<()>,
) -> io::Result<()> {
    let mut events = events.peekable();
    let mut plain = Vec::new();
    let mut numbers = FxHashMap::<Spelling, u32>::default();
    // By number, each form with the one that is expected after it.
    let mut forms = Vec::<(Spelling, u32)>::new();
    let mut compressor = ZlibEncoder::new(Vec::new(), Compression::new(2));
    while let Some(&Event { time: first_time, .. }) = events.peek() {
        plain.clear();
        numbers.clear();
        forms.clear();
        forms.push(((0, false, &[]), NEW));
        let (mut time, mut previous) = (first_time, 0);
        while let Some(event) = events.next_if(|next| plain.len() < USUAL && next.time.wrapping_sub(time) < 1 << 63) {
            let spelling = (event.code, event.is_packed, event.body);
            let expected = forms[previous].1;
            let is_expected = expected != NEW && forms[expected as usize].0 == spelling;
            let number = if is_expected { expected } else { numbers.get(&spelling).copied().unwrap_or(NEW) };
            encode_varint(event.time.wrapping_sub(time) << 1 | u64::from(number != expected), &mut plain);
            if number != expected {
                encode_varint(number.into(), &mut plain);
            }
            let own = if number == NEW { forms.len() as u32 } else { number };
            if number == NEW {
                encode_varint(event.code.into(), &mut plain);
                encode_varint((event.body.len() as u64) << 1 | u64::from(event.is_packed), &mut plain);
                plain.extend_from_slice(event.body);
                numbers.insert(spelling, own);
                forms.push((spelling, NEW));
            }
            forms[previous].1 = own;
            (time, previous) = (event.time, own as usize);
        }
        compressor.write_all(&plain)?;
        take(Block { first_time, bytes: compressor.reset(Vec::new())? })?;
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
pub struct Form {
    pub code: u32,
    pub is_packed: bool,
    /// Of its bytes in the block.
    start: u32,
    pub length: u32,
    expects: u32,
    /// The reader's note of the batch into which it last copied those bytes, and where.
    pub copied: (u32, u32),
}

/// Goes through the events of a block.
#[derive(Default)]
pub struct Decoder {
    plain: Vec<u8>,
    position: usize,
    forms: Vec<Form>,
    previous: usize,
    time: Nanos,
}

impl Decoder {
    /// Says whether the bytes are a whole block. If not, it has the events up to the fault.
    pub fn load(&mut self, first_time: Nanos, bytes: &[u8]) -> io::Result<()> {
        self.plain.clear();
        self.forms.clear();
        self.forms.push(Form::default());
        (self.position, self.previous, self.time) = (0, 0, first_time);
        ZlibDecoder::new(bytes).take(LARGEST as u64).read_to_end(&mut self.plain).map(drop)
    }

    pub fn forget_events(&mut self) {
        self.plain.clear();
    }

    /// After the last event: whether that was the end of the block.
    pub fn is_at_end(&self) -> bool {
        self.position == self.plain.len()
    }

    #[inline(always)]
    fn number(&self, position: &mut usize) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.plain.get(*position)?;
            *position += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// Moves on to the next event, and gives its time.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<Nanos> {
        let mut position = self.position;
        let step = self.number(&mut position)?;
        let mut number =
            if step & 1 == 0 { self.forms[self.previous].expects.into() } else { self.number(&mut position)? };
        if number == u64::from(NEW) {
            number = self.forms.len() as u64;
            position = self.add_form(position)?;
        } else if number >= self.forms.len() as u64 {
            return None;
        }
        self.forms[self.previous].expects = number as u32;
        (self.position, self.previous) = (position, number as usize);
        self.time = self.time.wrapping_add(step >> 1);
        Some(self.time)
    }

    /// Gives the position after it.
    #[inline(never)]
    fn add_form(&mut self, mut position: usize) -> Option<usize> {
        let code = self.number(&mut position)?.try_into().ok()?;
        let size = self.number(&mut position)?;
        let length = self.plain[position..].get(..usize::try_from(size >> 1).ok()?)?.len();
        // A block of the usual size cannot have more.
        (self.forms.len() <= USUAL).then_some(())?;
        self.forms.push(Form {
            code,
            is_packed: size & 1 != 0,
            start: position as u32,
            length: length as u32,
            ..Form::default()
        });
        Some(position + length)
    }

    /// The form of the event that it has moved to, and its bytes.
    #[inline(always)]
    pub fn current(&mut self) -> (&mut Form, &[u8]) {
        let form = &mut self.forms[self.previous];
        let bytes = &self.plain[form.start as usize..][..form.length as usize];
        (form, bytes)
    }
}
