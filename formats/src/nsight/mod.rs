//! Nsight Systems' export to SQLite.

pub mod database;

pub fn recognize(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}
