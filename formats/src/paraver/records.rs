//! The lines of a `.prv` file after its header.

use crate::shared::lines::TextLines;
use tracemill_model::{InputFile, Place, ReadError};

/// A header or a communicator lists every task.
pub const LONGEST_LINE: u64 = 16 << 20;

/// All three count from 1.
#[derive(Clone, Copy)]
pub struct Who {
    pub application: u64,
    pub task: u64,
    pub thread: u64,
}

pub struct Message {
    pub sender: Who,
    /// The entry of the send.
    pub sent: u64,
    pub receiver: Who,
    /// The entry of a receive that blocks, or the exit of one that does not.
    pub posted: u64,
    /// The exit of the call that completed it.
    pub received: u64,
    pub bytes: u64,
    pub tag: i32,
}

pub enum Record<'a> {
    State {
        who: Who,
        begin: u64,
        end: u64,
        state: u64,
    },
    /// Types and values take turns.
    Events {
        who: Who,
        time: u64,
        pairs: &'a [i64],
    },
    Message(Message),
    /// A member may be −1.
    Communicator {
        application: u64,
        id: i64,
        tasks: &'a [i64],
    },
    Comment(&'a [u8]),
    /// A blank line, or a kind that Paraver skips too.
    Unused,
    Malformed,
    /// The file ends inside it, so its last number may lack digits.
    Cut,
}

pub struct Records {
    pub lines: TextLines,
    line: Vec<u8>,
    numbers: Vec<i64>,
}

/// Values have 64 bits, with or without a sign.
#[inline]
fn number(field: &[u8]) -> Option<i64> {
    let field = field.trim_ascii();
    let digits = field.strip_prefix(b"-").unwrap_or(field);
    let mut value = 0u64;
    for &byte in digits {
        value = value.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into())?;
    }
    (!digits.is_empty()).then_some(if digits.len() < field.len() { value.wrapping_neg() } else { value } as i64)
}

fn who([_cpu, application, task, thread]: [i64; 4]) -> Who {
    Who { application: application as u64, task: task as u64, thread: thread as u64 }
}

impl Records {
    /// Also gives the header's line.
    pub fn open(file: &InputFile) -> Result<(Self, String), ReadError> {
        let mut records = Self { lines: TextLines::new(file, LONGEST_LINE), line: Vec::new(), numbers: Vec::new() };
        while records.line.trim_ascii().is_empty() {
            if records.lines.read(&mut records.line)? != Some(true) {
                return Err(
                    file.error(Place::Line(records.lines.number), "the header is missing, or longer than 16 MiB")
                );
            }
        }
        let header = String::from_utf8_lossy(&records.line).into();
        Ok((records, header))
    }

    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, ReadError> {
        let Some(is_whole) = self.lines.read(&mut self.line)? else { return Ok(None) };
        let is_cut = !matches!(self.line.last(), Some(b'\n' | b'\r'));
        let (kind, fields) = match self.line.trim_ascii() {
            _ if !is_whole => return Ok(Some(Record::Malformed)),
            comment @ [b'#', ..] => return Ok(Some(Record::Comment(comment))),
            [] | [b'4' | b'i' | b'I', b':', ..] => return Ok(Some(Record::Unused)),
            [kind, b':', fields @ ..] => (*kind, fields),
            _ => return Ok(Some(if is_cut { Record::Cut } else { Record::Malformed })),
        };
        self.numbers.clear();
        let mut are_numbers = true;
        self.numbers.extend(fields.split(|&byte| byte == b':').map_while(|field| {
            let number = number(field);
            are_numbers &= number.is_some();
            number
        }));
        let record = if are_numbers { record(kind, &self.numbers) } else { None };
        Ok(Some(record.unwrap_or(if is_cut { Record::Cut } else { Record::Malformed })))
    }
}

fn record(kind: u8, numbers: &[i64]) -> Option<Record<'_>> {
    if let (b'c' | b'C', &[application, id, size, ref tasks @ ..]) = (kind, numbers) {
        return (tasks.len() as i64 == size).then_some(Record::Communicator {
            application: application as u64,
            id,
            tasks,
        });
    }
    let (&place, rest) = numbers.split_first_chunk()?;
    let time = |time: i64| u64::try_from(time).ok();
    Some(match (kind, rest) {
        (b'1', &[begin, end, state]) if begin <= end => {
            Record::State { who: who(place), begin: time(begin)?, end: time(end)?, state: state as u64 }
        }
        (b'2', &[at, ref pairs @ ..]) if pairs.len() % 2 == 0 => {
            Record::Events { who: who(place), time: time(at)?, pairs }
        }
        (b'3', &[sent, _, cpu, application, task, thread, posted, received, bytes, tag]) => Record::Message(Message {
            sender: who(place),
            sent: time(sent)?,
            receiver: who([cpu, application, task, thread]),
            posted: time(posted)?,
            received: time(received)?,
            bytes: bytes.try_into().ok()?,
            tag: tag as i32,
        }),
        _ => return None,
    })
}
