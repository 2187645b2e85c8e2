//! What several formats use. Nothing here imports a format.

pub mod archive;
pub mod buffer;
pub mod compression;
pub mod damage;
pub mod lanes;
pub mod layout;
pub mod numbering;
pub mod own_names;
pub mod perfetto_limits;
pub mod profile;
pub mod recent;
pub mod roles;
pub mod spreadsheet;
pub mod table_rows;
#[cfg(test)]
pub mod testing;
