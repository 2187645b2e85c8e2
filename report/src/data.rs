//! Tables for programs: JSON and CSV, with every row and no rounding.

use std::io::{self, BufWriter, Write};
use tracemill_formats::shared::terminal::escaping;
use tracemill_sdk::{Table, Value};

/// The version of the JSON report. Later releases must keep reading every earlier one.
pub const FORMAT: u32 = 1;

pub fn json_value(value: &Value) -> serde_json::Value {
    match value {
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Text(text) => text.as_str().into(),
        Value::Path(path) => path.names().into(),
        _ => serde_json::Value::Null,
    }
}

/// A row to a line, so that a report of any size is streamed and can be compared by line.
pub fn json(out: &mut dyn Write, tables: &[Table]) -> io::Result<()> {
    // A report in a file or a pipe may reach a terminal later.
    let mut out = BufWriter::new(escaping(out));
    write!(out, "{{\"format\": {FORMAT}, \"tables\": {{")?;
    for (index, table) in tables.iter().enumerate() {
        write!(out, "{}\n  {}: [", if index == 0 { "" } else { "," }, serde_json::Value::from(table.name.as_str()))?;
        for (index, row) in table.all_rows().enumerate() {
            let cells: serde_json::Map<_, _> = table.columns.iter().cloned().zip(row.iter().map(json_value)).collect();
            write!(out, "{}\n    {}", if index == 0 { "" } else { "," }, serde_json::Value::Object(cells))?;
        }
        write!(out, "{}]", if table.rows.is_empty() { "" } else { "\n  " })?;
    }
    writeln!(out, "\n}}}}")?;
    out.flush()
}

pub fn csv(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    writer.write_record(&table.columns).map_err(as_io)?;
    for row in table.all_rows() {
        writer.write_record(row.iter().map(csv_cell)).map_err(as_io)?;
    }
    writer.flush()
}

/// An apostrophe keeps a spreadsheet from running a name as a formula.
fn csv_cell(value: &Value) -> String {
    let text = value.to_string();
    let is_formula =
        matches!(value, Value::Text(_) | Value::Path(_)) && text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula { format!("'{text}") } else { text }
}
