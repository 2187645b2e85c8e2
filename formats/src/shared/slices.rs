//! Encodes the lines of a text on several threads. Each takes a slice of time, and the slices are written in order.

use std::io::{self, Write};
use std::thread;

const LINES_IN_SLICE: usize = 4096;
const TEXT_IN_SLICE: usize = 512 << 10;
/// One thread makes all the lines and writes them, and cannot keep more than these busy.
const MOST_THREADS: usize = 8;

pub struct Slices<Line> {
    out: Box<dyn Write + Send>,
    lines: Vec<Line>,
    text_bytes: usize,
    /// Those of the last round, which are written while the next are encoded; and room for those.
    encoded: Vec<Vec<u8>>,
    spare: Vec<Vec<u8>>,
}

impl<Line: Sync> Slices<Line> {
    pub fn new(out: Box<dyn Write + Send>, threads: usize) -> Self {
        let buffers = vec![Vec::new(); threads.clamp(1, MOST_THREADS)];
        Self { out, lines: Vec::new(), text_bytes: 0, encoded: buffers.clone(), spare: buffers }
    }

    /// `text_bytes` is about the length of the names in it, which may be far longer than all the rest.
    #[inline(always)]
    pub fn push(&mut self, line: Line, text_bytes: usize) {
        self.text_bytes += text_bytes;
        self.lines.push(line);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.lines.len() >= LINES_IN_SLICE * self.spare.len() || self.text_bytes >= TEXT_IN_SLICE * self.spare.len()
    }

    /// Encodes all the lines so far.
    pub fn drain(&mut self, encode: impl Fn(&[Line], &mut Vec<u8>) + Sync) -> io::Result<()> {
        self.text_bytes = 0;
        let Self { out, lines, encoded, spare, .. } = self;
        let slices = lines.chunks(lines.len().div_ceil(spare.len()).max(1));
        let has_helpers = spare.len() > 1 && lines.len() >= LINES_IN_SLICE;
        thread::scope(|scope| {
            for (slice, text) in slices.zip(spare.iter_mut()) {
                let encode = &encode;
                let mut work = move || encode(slice, text);
                if has_helpers {
                    thread::Builder::new().spawn_scoped(scope, work)?;
                } else {
                    work();
                }
            }
            write_all(encoded, out)
        })?;
        lines.clear();
        std::mem::swap(encoded, spare);
        Ok(())
    }

    /// Follows the last [`Self::drain`].
    pub fn finish(mut self) -> io::Result<()> {
        write_all(&mut self.encoded, &mut self.out)?;
        self.out.flush()
    }
}

fn write_all(texts: &mut [Vec<u8>], out: &mut dyn Write) -> io::Result<()> {
    for text in texts {
        out.write_all(text)?;
        text.clear();
    }
    Ok(())
}
