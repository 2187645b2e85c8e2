//! The tables of a report.

use crate::CallPath;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// A cell of a table, or an argument of a state, span or instant.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    /// Not known.
    Null,
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(String),
    Path(CallPath),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    i32 => Int,
    i64 => Int,
    u32 => Uint,
    u64 => Uint,
    f64 => Float,
    &str => Text,
    String => Text,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Int(number) => number.fmt(out),
            Self::Uint(number) => number.fmt(out),
            Self::Float(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
            Self::Path(path) => path.names().join(" > ").fmt(out),
        }
    }
}

/// A table of `--stats`.
///
/// A column's name gives its unit in the text summary: `_ns` is a time, `bytes` a size,
/// `bytes_per_s` a rate, and `share` a part of 1.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "internal", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Table {
    /// The name that `--stats=NAME` asks for.
    pub name: String,
    /// The heading in the text summary.
    pub title: String,
    /// The names of the columns.
    pub columns: Vec<String>,
    /// A cell per column in each.
    pub rows: Vec<Vec<Value>>,
    /// The column whose largest values come first. Without one, rows keep their order.
    pub order: Option<String>,
    /// The column that text draws as a bar: a share as it is, any other as a part of its sum.
    pub bar: Option<String>,
    /// A column of depths from 0, by which text indents the first column.
    pub tree: Option<String>,
    /// A plain `--stats` prints it, if it has rows.
    pub in_summary: bool,
    /// Columns that text leaves out, to fit a screen.
    #[doc(hidden)]
    pub details: Vec<String>,
    /// What text says if there are no rows, where "none" would mislead.
    #[doc(hidden)]
    pub if_empty: Option<String>,
    #[cfg_attr(feature = "internal", serde(skip))]
    later_rows: LaterRows,
}

type MakeRow = Arc<dyn Fn(usize) -> Vec<Value> + Send + Sync>;

/// The rows after [`Table::rows`], which are made only while they are printed.
#[derive(Clone, Default)]
struct LaterRows(Option<(Range<usize>, MakeRow)>);

impl LaterRows {
    fn iter(&self) -> impl Iterator<Item = Vec<Value>> {
        self.0.iter().flat_map(|(indices, make)| indices.clone().map(&**make))
    }
}

impl PartialEq for LaterRows {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl std::fmt::Debug for LaterRows {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.as_ref().map(|later| &later.0).fmt(out)
    }
}

/// For tables that can have millions of rows.
#[doc(hidden)]
impl Table {
    /// `make` gives the rows in the table's own order. Only the first few are kept in `rows`.
    pub fn with_rows_on_demand(self, count: usize, make: impl Fn(usize) -> Vec<Value> + Send + Sync + 'static) -> Self {
        let kept = count.min(1000);
        Self {
            rows: (0..kept).map(&make).collect(),
            later_rows: LaterRows(Some((kept..count, Arc::new(make)))),
            ..self
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len() + self.later_rows.0.as_ref().map_or(0, |later| later.0.len())
    }

    pub fn all_rows(&self) -> impl Iterator<Item = Cow<'_, [Value]>> {
        self.rows.iter().map(Cow::from).chain(self.later_rows.iter().map(Cow::from))
    }

    /// Puts every row in `rows`.
    pub fn unfold(&mut self) {
        self.rows.extend(std::mem::take(&mut self.later_rows).iter());
    }
}

impl Table {
    /// An empty table.
    pub fn new(name: &str, title: &str, columns: &[&str]) -> Self {
        let columns = columns.iter().map(|&column| column.into()).collect();
        Self { name: name.into(), title: title.into(), columns, ..Self::default() }
    }

    /// Puts the rows with the largest values of this column first, and ties by name.
    pub fn largest_first(self, column: &str) -> Self {
        Self { order: Some(column.into()), ..self }
    }

    /// Draws this column as a bar.
    pub fn bar(self, column: &str) -> Self {
        Self { bar: Some(column.into()), ..self }
    }

    /// Prints the rows as a tree, by the depths in this column.
    pub fn tree(self, column: &str) -> Self {
        Self { tree: Some(column.into()), ..self }
    }

    /// Makes it part of a plain `--stats`.
    pub fn in_summary(self) -> Self {
        Self { in_summary: true, ..self }
    }

    /// The position of a column.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }
}

/// A row of a [`Table`], from anything that converts to a [`Value`].
#[macro_export]
macro_rules! row {
    ($($cell:expr),* $(,)?) => {
        vec![$($crate::Value::from($cell)),*]
    };
}
