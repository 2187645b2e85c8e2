//! The lines of a text file, of a bounded length.

use super::text::{decoding, drop_mark};
use std::io::{BufRead, BufReader, Read};
use tracemill_model::{InputFile, Place, ReadError};

pub struct TextLines {
    file: InputFile,
    input: BufReader<Box<dyn Read>>,
    /// LF, or CR in a file that starts with no other line ending.
    line_end: u8,
    longest: u64,
    /// Of the line that was read last.
    pub number: u64,
}

impl TextLines {
    pub fn new(file: &InputFile, longest: u64) -> Self {
        let input = BufReader::with_capacity(file.pool().buffer_size(), Box::new(decoding(file.reader())) as _);
        // A failure to read comes again, and is reported, with the first line.
        let only_cr = file.bytes_at(0, 4096).is_ok_and(|head| head.contains(&b'\r') && !head.contains(&b'\n'));
        Self { file: file.clone(), input, line_end: if only_cr { b'\r' } else { b'\n' }, longest, number: 0 }
    }

    /// Replaces `line` with the next one and its ending. Gives `false` for one that is too long, and `None` after the last.
    #[inline]
    pub fn read(&mut self, line: &mut Vec<u8>) -> Result<Option<bool>, ReadError> {
        line.clear();
        self.number += 1;
        let failed = |error| self.file.error(Place::Line(self.number), error);
        let length = (&mut self.input).take(self.longest).read_until(self.line_end, line).map_err(failed)? as u64;
        if length == self.longest {
            self.input.skip_until(self.line_end).map_err(failed)?;
        }
        // A file that was joined from several may have a mark at the start of each.
        drop_mark(line);
        Ok((length > 0).then_some(length < self.longest))
    }
}
