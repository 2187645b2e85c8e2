//! The rows of a table, as cf4ocl writes it or as a spreadsheet saves it again.

use crate::shared::table_rows::COLUMNS;
use crate::shared::text::decoding;
use csv::{ByteRecord, Terminator};
use std::borrow::Cow;
use std::io::{self, Read};
use tracemill_sdk::Nanos;

/// A title and a header may come before the first command.
const HEADINGS: usize = 3;

#[derive(Clone, Copy)]
pub struct Dialect {
    separator: u8,
    newline: u8,
}

pub struct Row<'a> {
    pub queue: Cow<'a, str>,
    pub start: Nanos,
    pub end: Nanos,
    pub name: Cow<'a, str>,
}

/// Where the queue, the start, the end and the name are.
type Columns = [usize; 4];
const USUAL_COLUMNS: Columns = [0, 1, 2, 3];

/// The columns of a header that names at least the two times. Any that it does not name are those that are left, in order.
fn columns_of(header: &ByteRecord) -> Option<Columns> {
    let titles = Vec::from_iter(header.iter().map(|field| String::from_utf8_lossy(field).to_ascii_lowercase()));
    let find = |words: &[&str], taken: &[usize]| {
        let has_word =
            |title: &String| title.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word));
        (0..titles.len()).find(|column| !taken.contains(column) && has_word(&titles[*column]))
    };
    let start = find(&["start", "begin", "tstart", "starttime"], &[])?;
    let end = find(&["end", "stop", "finish", "tend", "endtime"], &[start])?;
    let queue = find(&["queue", "queuename"], &[start, end]);
    let name = find(&["name", "event", "command", "kernel"], &[start, end, queue.unwrap_or(end)]);
    let mut left = (0..).filter(|&column| ![Some(start), Some(end), queue, name].contains(&Some(column)));
    Some([queue.or_else(|| left.next())?, start, end, name.or_else(|| left.next())?])
}

pub struct Rows<'a> {
    reader: csv::Reader<Box<dyn Read + 'a>>,
    record: ByteRecord,
    dialect: Dialect,
    headings_left: usize,
    columns: Columns,
    /// The header has columns after ours.
    wide: bool,
}

pub fn recognize(head: &[u8]) -> bool {
    dialect(head).is_some_and(|dialect| !is_timeline(head, dialect))
}

/// Our own CSV has a start, an end and a name too, but its rows are the states of threads, and no commands.
fn is_timeline(head: &[u8], dialect: Dialect) -> bool {
    let mut rows = Rows::new(head, dialect);
    let has_header = rows.reader.read_byte_record(&mut rows.record).unwrap_or(false);
    has_header && rows.record.iter().eq(COLUMNS.iter().map(|(name, _)| name.as_bytes()))
}

/// The separator with which the most lines of a file's start look like commands.
pub fn dialect(head: &[u8]) -> Option<Dialect> {
    let newline = if head.contains(&b'\n') { b'\n' } else { b'\r' };
    let commands = |&dialect: &Dialect| {
        let mut rows = Rows::new(head, dialect);
        let mut good = 0;
        let mut bad = 0;
        while let Ok(true) = rows.advance() {
            *(if rows.record.len() >= 4 && rows.times().all(starts_with_digit) { &mut good } else { &mut bad }) += 1;
        }
        if 2 * good >= bad { good } else { 0 }
    };
    let separators = [b';', b',', b'\t'].into_iter().filter(|separator| head.contains(separator));
    let dialects = separators.map(|separator| Dialect { separator, newline });
    let (most, best) = dialects.map(|dialect| (commands(&dialect), dialect)).max_by_key(|tried| tried.0)?;
    (most > 0).then_some(best)
}

fn starts_with_digit(field: &[u8]) -> bool {
    field.trim_ascii().first().is_some_and(u8::is_ascii_digit)
}

/// A spreadsheet may add `.0` or `.00`. With three zeroes, the point could be separating thousands.
fn time(field: &[u8]) -> Option<Nanos> {
    let text = str::from_utf8(field.trim_ascii()).ok()?;
    text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text).parse().ok()
}

impl<'a> Rows<'a> {
    pub fn new(bytes: impl Read + 'a, dialect: Dialect) -> Self {
        // With every line closed, the reader is always one line past the row that it gave.
        let text: Box<dyn Read> = Box::new(decoding(bytes).chain(io::repeat(dialect.newline).take(1)));
        let reader = csv::ReaderBuilder::new()
            .delimiter(dialect.separator)
            .terminator(Terminator::Any(dialect.newline))
            .has_headers(false)
            .flexible(true)
            .from_reader(text);
        Self {
            reader,
            record: ByteRecord::new(),
            dialect,
            headings_left: HEADINGS,
            columns: USUAL_COLUMNS,
            wide: false,
        }
    }

    /// Moves to the next row that is neither blank nor a heading.
    pub fn advance(&mut self) -> csv::Result<bool> {
        while self.reader.read_byte_record(&mut self.record)? {
            if self.record.as_slice().trim_ascii().is_empty() {
                continue;
            }
            if self.headings_left == 0 || self.times().any(starts_with_digit) || self.runs_over_lines() {
                self.headings_left = 0;
                return Ok(true);
            }
            self.headings_left -= 1;
            self.columns = columns_of(&self.record).unwrap_or(self.columns);
            self.wide = self.record.len() > 4;
        }
        Ok(false)
    }

    fn times(&self) -> impl Iterator<Item = &[u8]> {
        self.columns[1..3].iter().map(|&column| self.record.get(column).unwrap_or_default())
    }

    /// A quote that is never closed takes in the rows after it.
    pub fn runs_over_lines(&self) -> bool {
        self.record.as_slice().contains(&self.dialect.newline)
    }

    /// The line on which the row starts.
    pub fn line(&self) -> u64 {
        let position = self.reader.position();
        if self.dialect.newline != b'\n' {
            return position.record();
        }
        let inside = self.record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let closed = self.record.as_slice().last() != Some(&b'\n');
        position.line().saturating_sub(inside + u64::from(closed)).max(1)
    }

    pub fn row(&self) -> Result<Row<'_>, &'static str> {
        let field = |index| self.record.get(index).ok_or("it has fewer than four fields");
        let [queue, start, end, name] = self.columns.map(field);
        let [queue, start, end, name] = [queue?, start?, end?, name?];
        let start = time(start).ok_or("its start is not a whole number of nanoseconds in plain digits")?;
        let end = time(end).ok_or("its end is not a whole number of nanoseconds in plain digits")?;
        let text = |bytes| String::from_utf8_lossy(<[u8]>::trim_ascii(bytes));
        let last = self.record.iter().rposition(|field| !field.trim_ascii().is_empty()).unwrap_or(0);
        let name = match self.dialect.separator {
            _ if last <= 3 || self.wide => text(name),
            separator if separator == b'\t' || self.columns[3] != 3 => return Err("it has more than four fields"),
            // cf4ocl escapes nothing, so a name may hold the separator.
            separator => {
                let pieces: Vec<_> = self.record.iter().take(last + 1).skip(3).collect();
                String::from_utf8_lossy(pieces.join(&separator).trim_ascii()).into_owned().into()
            }
        };
        if name.is_empty() { Err("it has no name") } else { Ok(Row { queue: text(queue), start, end, name }) }
    }
}
