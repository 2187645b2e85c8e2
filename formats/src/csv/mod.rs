//! Rows as CSV.

use crate::shared::spreadsheet;
use crate::shared::table_rows::{COLUMNS, Cell, Encoder, Rows};
use std::io::{self, Write};
use tracemill_model::Sink;

/// Whether it begins with our columns. Only the first few count, since releases add columns at the end.
pub fn recognize_own(head: &[u8]) -> bool {
    head.starts_with(COLUMNS.map(|(name, _)| name)[..8].join(",").as_bytes())
}

/// A writer of CSV.
pub fn writer(out: Box<dyn Write + Send>) -> io::Result<Box<dyn Sink>> {
    let mut out = csv::WriterBuilder::new().buffer_capacity(128 << 10).from_writer(out);
    out.write_record(COLUMNS.map(|(name, _)| name))?;
    Ok(Box::new(Rows::new(Csv { out, record: csv::ByteRecord::new() })))
}

struct Csv {
    out: csv::Writer<Box<dyn Write + Send>>,
    record: csv::ByteRecord,
}

impl Encoder for Csv {
    fn row(&mut self, cells: &[Cell; COLUMNS.len()]) -> io::Result<()> {
        self.record.clear();
        for &cell in cells {
            match cell {
                Cell::Null => self.record.push_field(b""),
                Cell::Text(text) => self.record.push_field(spreadsheet::guarded(text).as_bytes()),
                Cell::Integer(number) => self.record.push_field(itoa::Buffer::new().format(number).as_bytes()),
                Cell::Real(number) => self.record.push_field(format!("{number:?}").as_bytes()),
            }
        }
        // The kind of a failure, such as a closed pipe, must stay visible.
        self.out.write_byte_record(&self.record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}
