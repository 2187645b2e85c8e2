//! Rows as CSV.

use crate::shared::buffer::Append;
use crate::shared::slices::Slices;
use crate::shared::spreadsheet;
use crate::shared::table_rows::{COLUMNS, Cell, Encoder, Row, Rows};
use std::io::{self, Write};
use tracemill_model::{Catalog, Sink};

/// Whether it begins with our columns. Only the first few count, since releases add columns at the end.
pub fn recognize_own(head: &[u8]) -> bool {
    head.starts_with(COLUMNS.map(|(name, _)| name)[..8].join(",").as_bytes())
}

/// A writer of CSV.
pub fn writer(mut out: Box<dyn Write + Send>, threads: usize) -> io::Result<Box<dyn Sink>> {
    writeln!(out, "{}", COLUMNS.map(|(name, _)| name).join(","))?;
    Ok(Box::new(Rows::new(Csv(Slices::new(out, threads)))))
}

struct Csv(Slices<Row>);

impl Encoder for Csv {
    fn row(&mut self, catalog: &Catalog, row: Row) -> io::Result<()> {
        let text_bytes = row.text_bytes(catalog);
        self.0.push(row, text_bytes);
        if self.0.is_full() { self.0.drain(|rows, text| encode(catalog, rows, text)) } else { Ok(()) }
    }

    fn finish(mut self, catalog: &Catalog) -> io::Result<()> {
        self.0.drain(|rows, text| encode(catalog, rows, text))?;
        self.0.finish()
    }
}

fn encode(catalog: &Catalog, rows: &[Row], out: &mut Vec<u8>) {
    for row in rows {
        row.with_cells(catalog, |cells| {
            for &cell in cells {
                match cell {
                    Cell::Null => {}
                    Cell::Text(text) => quote(&spreadsheet::guarded(text), out),
                    Cell::Integer(number) => _ = out.decimal(number),
                    Cell::Real(number) => _ = out.text(format!("{number:?}")),
                }
                out.push(b',');
            }
        });
        out.pop();
        out.push(b'\n');
    }
}

/// Most cells are numbers or empty, and a general writer of CSV would take most of the time by looking at those too.
fn quote(text: &str, out: &mut Vec<u8>) {
    if text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n')) {
        out.text("\"").text(text.replace('"', "\"\"")).text("\"");
    } else {
        out.text(text);
    }
}
