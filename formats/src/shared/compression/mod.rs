//! Compression round a whole file. Four kinds are read, and two of them written.

mod packer;

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use std::io::{self, BufRead, Read, Write};

/// `xz -9` needs a quarter of this.
const XZ_MEMORY_KIB: u32 = 256 << 10;

/// What an input may be compressed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packed {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Packed {
    pub const MAGIC_BYTES: usize = 6;

    /// The compression of a file that begins like this.
    pub fn recognize(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1' | 0x17, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    /// Unpacks all of `input`. On an error, `out` has what came before the damage.
    pub fn unpack(self, input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Gzip => io::copy(&mut MultiGzDecoder::new(input), out).map(drop),
            Self::Zstd => unpack_zstd(input, out),
            Self::Xz => io::copy(&mut XzReader::new_mem_limit(input, true, XZ_MEMORY_KIB), out).map(drop),
            Self::Bzip2 => io::copy(&mut MultiBzDecoder::new(input), out).map(drop),
        }
    }
}

fn unpack_zstd(mut input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
    let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    while !input.fill_buf()?.is_empty() {
        let skipped = match StreamingDecoder::new(&mut input) {
            Ok(mut frame) => {
                io::copy(&mut frame, out)?;
                if frame
                    .decoder
                    .get_checksum_from_data()
                    .is_some_and(|sum| Some(sum) != frame.decoder.get_calculated_checksum())
                {
                    return Err(invalid("the checksum does not match".into()));
                }
                0
            }
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame { length, .. })) => length,
            Err(error) => return Err(invalid(error.to_string())),
        };
        io::copy(&mut (&mut input).take(skipped.into()), &mut io::sink())?;
    }
    Ok(())
}

/// What an output may be compressed with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }

    /// Compresses what is written to it. A `flush` completes the file, though more may follow.
    pub fn packer(self, out: Box<dyn Write + Send>, threads: usize) -> Box<dyn Write + Send> {
        Box::new(packer::Packer::new(self, out, threads))
    }
}
