//! Nsight Systems' export to SQLite.

mod database;
mod read;

pub use read::{is_export, read};

pub fn recognize(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}
