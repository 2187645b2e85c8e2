//! The one place where the text of an input is decoded.
//!
//! A file is UTF-8, unless a byte-order mark says that it is UTF-16. The mark is dropped. Bytes that are not valid
//! UTF-8 are passed on as they are, since each format has its own answer to those.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::Read;

/// Reads a file from its start, as UTF-8.
pub fn decoding<R: Read>(file: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

/// The same for the first bytes of a file, from which its format is recognised.
pub fn decoded(head: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    // Memory cannot fail to be read.
    let _ = decoding(head).read_to_end(&mut text);
    text
}

/// Drops UTF-8's mark from a line that [`decoding`] did not see as the start of a file.
#[inline]
pub fn drop_mark(line: &mut Vec<u8>) {
    const MARK: &[u8] = "\u{feff}".as_bytes();
    if line.starts_with(MARK) {
        line.drain(..MARK.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text_without_its_mark() {
        let marked = "\u{feff}déjà\n";
        assert_eq!(decoded(marked.as_bytes()), "déjà\n".as_bytes());
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(decoded(&Vec::from_iter(marked.encode_utf16().flat_map(order))), "déjà\n".as_bytes());
        }
    }

    #[test]
    fn invalid_utf8_is_left_for_the_format_to_judge() {
        assert_eq!(decoded(b"d\xe9j\xe0"), b"d\xe9j\xe0");
        assert_eq!(decoded(b"\xef\xbb\xbfd\xe9j\xe0"), b"d\xe9j\xe0");
    }
}
