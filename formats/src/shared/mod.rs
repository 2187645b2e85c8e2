//! What several formats use, and with them the importers and the reports. Nothing here imports a format.

pub(crate) mod archive;
pub mod buffer;
pub mod compression;
pub mod damage;
pub mod database;
pub(crate) mod lanes;
pub(crate) mod layout;
pub mod lines;
pub mod numbering;
pub mod own_facts;
pub mod own_names;
pub(crate) mod perfetto_limits;
pub mod protobuf;
pub mod recent;
pub(crate) mod slices;
pub mod spreadsheet;
pub(crate) mod table_rows;
pub mod terminal;
#[cfg(test)]
pub(crate) mod testing;
pub mod text;
pub mod units;
