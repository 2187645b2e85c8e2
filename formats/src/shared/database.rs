//! The rows of an SQLite database, by the names of their columns. Any table or column may be missing, by the version and
//! by what was traced.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Params};
use std::borrow::Cow;
use tracemill_model::{InputFile, Place, ReadError};

pub fn recognize(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}

/// Another table, of which each row takes the one whose `id` is in its column `by`.
pub struct Lookup<'a> {
    pub table: &'a str,
    pub by: &'a str,
}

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

fn texts(connection: &Connection, query: &str, parameters: impl Params) -> rusqlite::Result<Vec<String>> {
    connection.prepare(query)?.query_map(parameters, |row| row.get(0))?.collect()
}

/// The name of a table may come from the file.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl<'a> Database<'a> {
    pub fn open(file: &'a InputFile) -> Result<Self, ReadError> {
        let failed = |error| unreadable(file, error);
        // SQLite would take a relative name that begins with `file:` for a URI.
        let path = std::path::absolute(file.path()).map_err(|error| file.error(Place::WholeFile, error))?;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(failed)?;
        let query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
        let tables = texts(&connection, query, []).map_err(failed)?;
        Ok(Self { file, connection, tables })
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|known| known == table)
    }

    /// What follows `start`, in the name of each table that begins so.
    pub fn endings_of_tables(&self, start: &str) -> Vec<&str> {
        self.tables.iter().filter_map(|known| known.strip_prefix(start)).collect()
    }

    fn columns_of(&self, table: &str) -> rusqlite::Result<Vec<String>> {
        if self.has(table) {
            texts(&self.connection, "SELECT name FROM pragma_table_info(?)", [table])
        } else {
            Ok(Vec::new())
        }
    }

    /// A missing table has no rows, and a missing column is null.
    pub fn for_each_row<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        visit: impl FnMut([Cell; N]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        self.for_each_row_with(table, None, columns, visit)
    }

    /// The columns whose names begin with a dot are those of the lookup.
    pub fn for_each_row_with<const N: usize>(
        &self,
        table: &str,
        lookup: Option<Lookup>,
        columns: [&str; N],
        mut visit: impl FnMut([Cell; N]) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        if !self.has(table) {
            return Ok(());
        }
        let failed = |error| unreadable(self.file, error);
        let has = |present: &[String], column: &str| present.iter().any(|known| known == column);
        let present = self.columns_of(table).map_err(failed)?;
        let mut tables = format!("{} AS own", quoted(table));
        let mut looked_up = Vec::new();
        if let Some(Lookup { table, by }) = lookup.filter(|lookup| has(&present, lookup.by)) {
            let columns = self.columns_of(table).map_err(failed)?;
            if has(&columns, "id") {
                tables += &format!(" LEFT JOIN {} AS other ON other.id = own.[{by}]", quoted(table));
                looked_up = columns;
            }
        }
        let selected = columns.map(|column| match column.strip_prefix('.') {
            Some(column) if has(&looked_up, column) => format!("other.[{column}]"),
            None if has(&present, column) => format!("own.[{column}]"),
            _ => "NULL".into(),
        });
        let mut statement =
            self.connection.prepare(&format!("SELECT {} FROM {tables}", selected.join(", "))).map_err(failed)?;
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
