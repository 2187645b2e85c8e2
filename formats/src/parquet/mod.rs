//! Rows as Parquet, a row group at a time.

use crate::OutputPart;
use crate::shared::table_rows::{COLUMNS, Cell, Encoder, Row, Rows, Type};
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter};
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use tracemill_model::{Catalog, Sink};

const ROWS_IN_GROUP: usize = 1 << 17;
const TEXT_IN_GROUP: usize = 32 << 20;

pub fn recognize(head: &[u8]) -> bool {
    head.starts_with(b"PAR1")
}

/// A writer of Parquet. Pages are compressed with Snappy, or with gzip to be `smaller`.
pub fn writer(out: Box<dyn Write + Send>, smaller: bool) -> io::Result<Box<dyn Sink>> {
    Ok(Box::new(Rows::new(encoder(out, smaller)?)))
}

/// A part is a Parquet file, whose row groups are later copied as they are.
pub fn part_writer(part: OutputPart) -> io::Result<Box<dyn Sink>> {
    Ok(Box::new(Rows::of_part(encoder(Box::new(File::create(part.path)?), part.compress)?)))
}

fn encoder(out: Box<dyn Write + Send>, smaller: bool) -> io::Result<Parquet> {
    let field = |(name, of_type)| match of_type {
        Type::Text => format!("optional binary {name} (STRING);"),
        Type::Integer => format!("optional int64 {name};"),
        Type::Real => format!("optional double {name};"),
    };
    let schema =
        parse_message_type(&format!("message timeline {{ {} }}", COLUMNS.map(field).concat())).map_err(io_error)?;
    let compression = if smaller { Compression::GZIP(Default::default()) } else { Compression::SNAPPY };
    let mut properties = WriterProperties::builder().set_compression(compression).set_created_by("tracemill".into());
    for (name, _) in COLUMNS.iter().filter(|(name, _)| name.ends_with("_ns")) {
        properties = properties
            .set_column_dictionary_enabled((*name).into(), false)
            .set_column_encoding((*name).into(), Encoding::PLAIN);
    }
    let file = SerializedFileWriter::new(out, schema.into(), properties.build().into()).map_err(io_error)?;
    Ok(Parquet { file, columns: Default::default(), text_bytes: 0 })
}

/// The kind of a failure, such as a closed pipe, must stay visible.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}

/// Only the values of the column's own type are used.
#[derive(Default)]
struct Column {
    /// 1 for each row that has a value, and 0 for a null.
    present: Vec<i16>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    text: Vec<u8>,
    text_ranges: Vec<(usize, usize)>,
}

struct Parquet {
    file: SerializedFileWriter<Box<dyn Write + Send>>,
    columns: [Column; COLUMNS.len()],
    text_bytes: usize,
}

impl Parquet {
    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for column in std::mem::take(&mut self.columns) {
            let Some(mut out) = group.next_column()? else { break };
            let present = Some(&column.present[..]);
            match out.untyped() {
                ColumnWriter::Int64ColumnWriter(out) => out.write_batch(&column.integers, present, None)?,
                ColumnWriter::DoubleColumnWriter(out) => out.write_batch(&column.reals, present, None)?,
                ColumnWriter::ByteArrayColumnWriter(out) => {
                    let text = ByteArray::from(column.text);
                    let values: Vec<_> =
                        column.text_ranges.iter().map(|&(start, length)| text.slice(start, length)).collect();
                    out.write_batch(&values, present, None)?
                }
                _ => 0,
            };
            out.close()?;
        }
        self.text_bytes = 0;
        group.close().map(drop)
    }

    fn copy_groups(&mut self, part: &File) -> Result<(), ParquetError> {
        for source in ParquetMetaDataReader::new().parse_and_finish(part)?.row_groups() {
            let mut group = self.file.next_row_group()?;
            for column in source.columns() {
                let chunk = ColumnCloseResult {
                    bytes_written: column.compressed_size() as u64,
                    rows_written: source.num_rows() as u64,
                    metadata: column.clone(),
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                group.append_column(part, chunk)?;
            }
            group.close()?;
        }
        Ok(())
    }
}

impl Parquet {
    fn add_cells(&mut self, cells: &[Cell; COLUMNS.len()]) -> io::Result<()> {
        for (column, &cell) in self.columns.iter_mut().zip(cells) {
            column.present.push(i16::from(!matches!(cell, Cell::Null)));
            match cell {
                Cell::Null => {}
                Cell::Integer(number) => column.integers.push(number),
                Cell::Real(number) => column.reals.push(number),
                Cell::Text(text) => {
                    column.text_ranges.push((column.text.len(), text.len()));
                    column.text.extend_from_slice(text.as_bytes());
                    self.text_bytes += text.len();
                }
            }
        }
        if self.columns[0].present.len() >= ROWS_IN_GROUP || self.text_bytes >= TEXT_IN_GROUP {
            self.write_group().map_err(io_error)?;
        }
        Ok(())
    }
}

impl Encoder for Parquet {
    fn row(&mut self, catalog: &Catalog, row: Row) -> io::Result<()> {
        row.with_cells(catalog, |cells| self.add_cells(cells))
    }

    fn add_part(&mut self, part: &Path) -> io::Result<()> {
        self.copy_groups(&File::open(part)?).map_err(io_error)?;
        std::fs::remove_file(part)
    }

    fn finish(mut self, _: &Catalog) -> io::Result<()> {
        if !self.columns[0].present.is_empty() {
            self.write_group().map_err(io_error)?;
        }
        self.file.finish().map_err(io_error)?;
        self.file.inner_mut().flush()
    }
}
