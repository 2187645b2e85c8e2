//! Rows by the names of their columns. Any table or column may be missing, by the version and by what was traced.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use std::borrow::Cow;
use tracemill_model::{InputFile, Place, ReadError};

pub struct Database<'a> {
    file: &'a InputFile,
    connection: Connection,
    /// Views are not among them: reading one runs whatever query it holds.
    tables: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Cell<'a>(ValueRef<'a>);

impl<'a> Cell<'a> {
    pub fn integer(self) -> Option<i64> {
        self.0.as_i64().ok()
    }

    pub fn unsigned(self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        self.0.as_bytes().ok().map(String::from_utf8_lossy)
    }
}

fn unreadable(file: &InputFile, error: impl std::fmt::Display) -> ReadError {
    file.error(Place::WholeFile, format!("cannot read the database: {error}; export it again"))
}

fn texts(connection: &Connection, query: &str) -> rusqlite::Result<Vec<String>> {
    connection.prepare(query)?.query_map([], |row| row.get(0))?.collect()
}

impl<'a> Database<'a> {
    pub fn open(file: &'a InputFile) -> Result<Self, ReadError> {
        let failed = |error| unreadable(file, error);
        // SQLite would take a relative name that begins with `file:` for a URI.
        let path = std::path::absolute(file.path()).map_err(|error| file.error(Place::WholeFile, error))?;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
        let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
        let tables = texts(&connection, query).map_err(failed)?;
        Ok(Self { file, connection, tables })
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|known| known == table)
    }

    pub fn has_table_like(&self, start: &str) -> bool {
        self.tables.iter().any(|known| known.starts_with(start))
    }

    /// A missing table has no rows, and a missing column is null.
    pub fn for_each_row<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Cell; N]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        if !self.has(table) {
            return Ok(());
        }
        let failed = |error| unreadable(self.file, error);
        let present =
            texts(&self.connection, &format!("SELECT name FROM pragma_table_info('{table}')")).map_err(failed)?;
        let selected = columns.map(|column| {
            if present.iter().any(|known| known == column) { format!("[{column}]") } else { "NULL".into() }
        });
        let mut statement =
            self.connection.prepare(&format!("SELECT {} FROM {table}", selected.join(", "))).map_err(failed)?;
        let mut rows = statement.query([]).map_err(failed)?;
        // In a damaged file, pages can lead to each other without end.
        let mut most_rows = self.file.size();
        while let Some(row) = rows.next().map_err(failed)? {
            most_rows = most_rows.checked_sub(1).ok_or_else(|| unreadable(self.file, "it has more rows than bytes"))?;
            visit(std::array::from_fn(|index| Cell(row.get_ref(index).unwrap_or(ValueRef::Null))))?;
        }
        Ok(())
    }
}
