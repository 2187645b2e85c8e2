//! What `--stats --json` prints. It is no trace, but `compare` takes it in place of one.

use crate::shared::text::decoded;

/// Whether a file that begins like this is such a report, in any encoding that a shell may have saved it in.
pub fn recognize(head: &[u8]) -> bool {
    let text = decoded(head);
    let first_key = text.trim_ascii_start().strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    first_key.starts_with(b"\"format\"") || first_key.starts_with(b"\"tables\"")
}
