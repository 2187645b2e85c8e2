//! gzip and zstd round a whole file.

use flate2::{bufread::MultiGzDecoder, write::GzEncoder};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use std::io::{self, BufRead, Read, Write};

/// Output is compressed in pieces of this size. Both formats allow such pieces end to end.
const ZSTD_FRAME: usize = 4 << 20;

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
    pub fn packer(self, out: Box<dyn Write + Send>) -> Box<dyn Write + Send> {
        match self {
            Self::Gzip => Box::new(Gzip { out, member: None }),
            Self::Zstd => Box::new(Zstd { out, pending: Vec::new() }),
        }
    }
}

struct Gzip {
    out: Box<dyn Write + Send>,
    member: Option<GzEncoder<Vec<u8>>>,
}

impl Write for Gzip {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let member = self.member.get_or_insert_with(|| GzEncoder::new(Vec::new(), flate2::Compression::new(3)));
        member.write_all(bytes)?;
        self.out.write_all(member.get_ref())?;
        member.get_mut().clear();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(member) = self.member.take() {
            self.out.write_all(&member.finish()?)?;
        }
        self.out.flush()
    }
}

struct Zstd {
    out: Box<dyn Write + Send>,
    pending: Vec<u8>,
}

impl Write for Zstd {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= ZSTD_FRAME {
            self.flush()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.pending.is_empty() {
            self.out.write_all(&compress_to_vec(&self.pending[..], CompressionLevel::Fastest))?;
            self.pending.clear();
        }
        self.out.flush()
    }
}
