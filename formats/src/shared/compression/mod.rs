//! gzip and zstd round a whole file.

mod packer;

use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use std::io::{self, BufRead, Read, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// The compression of a file that begins like this.
    pub fn recognize(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
        }
    }

    /// Unpacks all of `input`. On an error, `out` has what came before the damage.
    pub fn unpack(self, mut input: impl BufRead, out: &mut impl Write) -> io::Result<()> {
        if self == Self::Gzip {
            return io::copy(&mut MultiGzDecoder::new(input), out).map(drop);
        }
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

    /// Compresses what is written to it. A `flush` completes the file, though more may follow.
    pub fn packer(self, out: Box<dyn Write + Send>, threads: usize) -> Box<dyn Write + Send> {
        Box::new(packer::Packer::new(self, out, threads))
    }
}
