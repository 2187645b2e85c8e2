//! What `--stats --json` prints. It is no trace, but `compare` takes it in place of one.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::Read;

/// Whether a file that begins like this is such a report, in any encoding that a shell may have saved it in.
pub fn recognize(head: &[u8]) -> bool {
    let mut text = Vec::new();
    // Memory cannot fail to be read.
    let _ = DecodeReaderBytesBuilder::new().strip_bom(true).build(head).read_to_end(&mut text);
    let first_key = text.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    first_key.starts_with(b"\"format\"") || first_key.starts_with(b"\"tables\"")
}
