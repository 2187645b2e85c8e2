//! The timeline as one table, in CSV or Parquet: a row for each state, span, instant, sample and message.

mod csv;
mod parquet;
mod rows;

pub use self::csv::writer as csv_writer;
pub use self::parquet::writer as parquet_writer;
