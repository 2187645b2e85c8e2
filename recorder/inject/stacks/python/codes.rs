//! Gives frames their ids. At a code object's first sight, its name, its file and its table of lines go to the launcher.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{Frame, PythonStack};
use crate::shared::cpython::{ABSENT, Layout};
use crate::shared::part::{self, PythonCode};
use crate::stream::{Stream, sites};
use crate::system::copies::{Copier, Piece, half_word_at, word_at};

/// The code objects of so many frames are copied in one call.
const BATCH: usize = 32;
const LONGEST_HEADER: usize = 232;
/// In characters, and in bytes. A longer table loses the lines at its end.
const LONGEST_TEXT: usize = 1024;
const LONGEST_TABLE: usize = 1 << 16;

pub struct Batch {
    pieces: [Piece; BATCH],
    headers: [u8; BATCH * LONGEST_HEADER],
    hashes: [u8; BATCH * 8],
}

impl PythonStack {
    pub(super) fn identify(&mut self, stream: &Stream, layout: &Layout, copier: &Copier) -> Option<()> {
        let size = 8 + if layout.code_copies == ABSENT { layout.code_lines } else { layout.code_copies };
        let Batch { pieces, headers, hashes } = &mut self.batch;
        for frames in self.frames[..self.depth].chunks_mut(BATCH) {
            let pieces = &mut pieces[..frames.len()];
            for (piece, frame) in pieces.iter_mut().zip(&*frames) {
                *piece = Piece { address: frame.code, size };
            }
            let headers = &mut headers[..frames.len() * size];
            copier.gather(pieces, headers)?;
            // A code object that is freed leaves its address, and those of its parts, to the next.
            if layout.code_version == ABSENT {
                for (piece, header) in pieces.iter_mut().zip(headers.chunks(size)) {
                    let address = word_at(header, layout.code_name)?.wrapping_add(layout.text_hash);
                    *piece = Piece { address, size: 8 };
                }
                copier.gather(pieces, &mut hashes[..frames.len() * 8])?;
            }
            for (index, (frame, header)) in frames.iter_mut().zip(headers.chunks(size)).enumerate() {
                let version = half_word_at(header, layout.code_version).map(|version| version as usize);
                let code = Code { layout, copier, header };
                let id = code.id(stream, frame.code, version.or(word_at(hashes, 8 * index))?)?;
                frame.id = sites::python_frame_in(stream, id, code.offset_of(frame)?)? as u32;
            }
        }
        Some(())
    }
}

struct Code<'a> {
    layout: &'a Layout,
    copier: &'a Copier,
    header: &'a [u8],
}

impl Code<'_> {
    fn id(&self, stream: &Stream, address: usize, version: usize) -> Option<u64> {
        let layout = self.layout;
        self.check_type()?;
        let first_line = half_word_at(self.header, layout.code_first_line)?;
        let [name, file, lines] =
            [layout.code_name, layout.code_file, layout.code_lines].map(|part| word_at(self.header, part).unwrap_or(0));
        let mix = |hash: usize, word: usize| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let identity = [address, version, first_line as usize, name, file, lines].into_iter().fold(0, mix);
        sites::python_code(identity, |id| {
            let [(name, name_width), (file, file_width)] = [self.text(name)?, self.text(file)?];
            let size = self.copier.word(lines.wrapping_add(layout.object_length))?.min(LONGEST_TABLE);
            let lines = Piece { address: lines.wrapping_add(layout.bytes_content), size };
            let head = PythonCode {
                id: id as u32,
                minor_version: layout.minor_version,
                first_line,
                widths: [name_width, file_width],
                sizes: [name.size as u32, file.size as u32],
            };
            let size = PythonCode::SIZE + name.size + file.size + lines.size;
            let mut copied = None;
            stream.define_packed(part::PYTHON_CODE, size, |payload| {
                let (start, rest) = payload.split_at_mut(PythonCode::SIZE);
                start.copy_from_slice(&head.to_bytes());
                copied = self.copier.gather(&[name, file, lines], rest);
            })?;
            copied
        })
    }

    /// A program that embeds Python may have its own copy of the type, so no symbol is sure to give its address.
    fn check_type(&self) -> Option<()> {
        static CODE_TYPE: AtomicUsize = AtomicUsize::new(usize::MAX);
        let of_type = word_at(self.header, self.layout.object_type)?;
        if of_type != CODE_TYPE.load(Relaxed) {
            let mut name = [0; 5];
            self.copier.copy(self.copier.word(of_type.wrapping_add(self.layout.type_name))?, &mut name)?;
            (&name == b"code\0").then(|| CODE_TYPE.store(of_type, Relaxed))?;
        }
        Some(())
    }

    /// Where a string's characters lie, and how wide each is. One of a class derived from `str` reads as empty.
    fn text(&self, address: usize) -> Option<(Piece, u32)> {
        const COMPACT: usize = 1 << 3;
        const ASCII: usize = 1 << 4;
        let layout = self.layout;
        let state = self.copier.word(address.wrapping_add(layout.text_state))? >> layout.text_width_bit;
        let length = self.copier.word(address.wrapping_add(layout.object_length))?.min(LONGEST_TEXT);
        let width = state & 7;
        let content = if state & ASCII == 0 { layout.wide_content } else { layout.ascii_content };
        let size = if state & COMPACT == 0 { 0 } else { length * width };
        Some((Piece { address: address.wrapping_add(content), size }, width as u32))
    }

    /// In bytes. A frame that has yet to start is before its bytecode, and so gets a very large one.
    fn offset_of(&self, frame: &Frame) -> Option<usize> {
        let start = match frame.copy as usize {
            _ if self.layout.bytecode == ABSENT => 0,
            0 => frame.code.wrapping_add(self.layout.bytecode),
            copy => self.copier.word(word_at(self.header, self.layout.code_copies)?.wrapping_add(8 * (copy + 1)))?,
        };
        Some(frame.instruction.wrapping_sub(start))
    }
}
