//! Compresses pieces of a fixed size side by side, so the bytes are the same on any number of threads.

use super::Compression;
use flate2::Crc;
use flate2::write::DeflateEncoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::JoinHandle;

const PIECE: usize = 1 << 20;
/// Each takes a few megabytes.
const MOST_THREADS: usize = 8;
/// Some readers stop after a gzip file's first member, so the pieces make one deflate stream.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

type Packed = io::Result<(Vec<u8>, Crc)>;

pub struct Packer<W> {
    compression: Compression,
    out: W,
    threads: usize,
    piece: Vec<u8>,
    /// The oldest first.
    running: VecDeque<JoinHandle<Packed>>,
    /// Of the gzip member that has begun.
    checksum: Option<Crc>,
    /// Even an empty file needs a piece.
    has_begun: bool,
}

fn pack(compression: Compression, piece: &[u8]) -> Packed {
    let mut checksum = Crc::new();
    if compression == Compression::Zstd {
        return Ok((compress_to_vec(piece, CompressionLevel::Fastest), checksum));
    }
    checksum.update(piece);
    let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::new(3));
    encoder.write_all(piece)?;
    // Ends on a whole byte, and leaves the stream open.
    encoder.flush()?;
    Ok((std::mem::take(encoder.get_mut()), checksum))
}

impl<W: Write> Packer<W> {
    pub fn new(compression: Compression, out: W, threads: usize) -> Self {
        let threads = threads.min(MOST_THREADS);
        Self {
            compression,
            out,
            threads,
            piece: Vec::new(),
            running: VecDeque::new(),
            checksum: None,
            has_begun: false,
        }
    }

    fn start_piece(&mut self) -> io::Result<()> {
        let compression = self.compression;
        let piece = std::mem::take(&mut self.piece);
        self.has_begun = true;
        if self.threads < 2 {
            return self.append(pack(compression, &piece));
        }
        self.running.push_back(std::thread::Builder::new().spawn(move || pack(compression, &piece))?);
        self.collect_all_but(self.threads)
    }

    fn collect_all_but(&mut self, count: usize) -> io::Result<()> {
        while self.running.len() > count
            && let Some(oldest) = self.running.pop_front()
        {
            self.append(oldest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))?;
        }
        Ok(())
    }

    fn append(&mut self, packed: Packed) -> io::Result<()> {
        let (bytes, checksum) = packed?;
        if self.compression == Compression::Gzip {
            if self.checksum.is_none() {
                self.out.write_all(&GZIP_HEADER)?;
            }
            self.checksum.get_or_insert_default().combine(&checksum);
        }
        self.out.write_all(&bytes)
    }
}

impl<W: Write> Write for Packer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(PIECE - self.piece.len());
        self.piece.extend_from_slice(&bytes[..taken]);
        if self.piece.len() == PIECE {
            self.start_piece()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.piece.is_empty() || !self.has_begun {
            self.start_piece()?;
        }
        self.collect_all_but(0)?;
        if let Some(checksum) = self.checksum.take() {
            let [sum, length] = [checksum.sum(), checksum.amount()].map(u32::to_le_bytes);
            self.out.write_all(&[&LAST_DEFLATE_BLOCK[..], &sum, &length].concat())?;
        }
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared::compression::Packed;
    use std::io::Read;

    #[test]
    fn nothing_packs_into_a_valid_file() {
        for (compression, packed) in [(Compression::Gzip, Packed::Gzip), (Compression::Zstd, Packed::Zstd)] {
            let mut packer = Packer::new(compression, Vec::new(), 1);
            let mut unpacked = Vec::new();
            packer.flush().unwrap();
            packed.unpack(&packer.out[..], &mut unpacked).unwrap();
            assert_eq!((Packed::recognize(&packer.out), unpacked.len()), (Some(packed), 0));
        }
    }

    #[test]
    fn pieces_make_one_file_whatever_the_threads() {
        let text = String::from_iter((0..PIECE * 5 / 2 / 64).map(|line| format!("{line:063}\n"))).into_bytes();
        for compression in [Compression::Gzip, Compression::Zstd] {
            let [one, several] = [1, 2].map(|threads| {
                let mut packer = Packer::new(compression, Vec::new(), threads);
                text.chunks(100_000 * threads).for_each(|chunk| packer.write_all(chunk).unwrap());
                packer.flush().unwrap();
                packer.out
            });
            let mut unpacked = Vec::new();
            match compression {
                // This decoder reads one member, and checks its sum and length.
                Compression::Gzip => _ = flate2::read::GzDecoder::new(&one[..]).read_to_end(&mut unpacked).unwrap(),
                Compression::Zstd => Packed::Zstd.unpack(&one[..], &mut unpacked).unwrap(),
            }
            assert!(one == several && unpacked == text, "{compression:?}");
        }
    }
}
