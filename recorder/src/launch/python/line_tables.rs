//! CPython's three forms of the table that gives each instruction its line.

/// `offset` is in bytes. Some instructions have no line.
pub fn line_at(minor_version: u32, table: &[u8], first_line: u32, offset: u64) -> Option<u32> {
    let change = match minor_version {
        9 => by_starts(table, offset),
        10 => by_ranges(table, offset),
        _ => by_locations(table, offset),
    };
    (i64::from(first_line) + change?).try_into().ok()
}

/// Each pair is the distance to the next instruction that starts a line, and the change of line there.
fn by_starts(table: &[u8], offset: u64) -> Option<i64> {
    const NOT_STARTED: u64 = 1 << 25;
    let (mut start, mut line) = (0, 0);
    for pair in table.chunks_exact(2) {
        start += u64::from(pair[0]);
        if start > offset {
            break;
        }
        line += i64::from(pair[1] as i8);
    }
    (offset < NOT_STARTED).then_some(line)
}

/// Each pair is the length of a range of instructions, and the change of line to it.
fn by_ranges(table: &[u8], offset: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for pair in table.chunks_exact(2) {
        let change = Some(pair[1] as i8).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += u64::from(pair[0]);
        if end > offset {
            return change.map(|_| line);
        }
    }
    None
}

/// Only the first byte of an entry has its top bit set. It holds the entry's form, and how many instructions that covers.
fn by_locations(table: &[u8], offset: u64) -> Option<i64> {
    const NO_LOCATION: u8 = 15;
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += 2 * (u64::from(entry[0] & 7) + 1);
        if end > offset {
            return (form != NO_LOCATION).then_some(line);
        }
    }
    None
}

/// Six bits to a byte, the lowest first, with the next bit set if more follow. The lowest of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut value = 0;
    for (index, byte) in bytes.iter().take(6).enumerate() {
        value |= i64::from(byte & 63) << (6 * index);
        if byte & 64 == 0 {
            break;
        }
    }
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}
