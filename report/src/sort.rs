//! The order of rows.

use anyhow::{Result, bail};
use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use tracemill_model::OptionError;
use tracemill_sdk::{Table, Value};

/// `[TABLE.]COLUMN[:asc|:desc]`. With no direction, numbers descend and text ascends.
#[derive(Clone)]
pub struct SortKey {
    table: Option<String>,
    column: String,
    descending: Option<bool>,
}

impl FromStr for SortKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, descending) = match text.split_once(':') {
            None => (text, None),
            Some((name, direction)) if direction.eq_ignore_ascii_case("asc") => (name, Some(false)),
            Some((name, direction)) if direction.eq_ignore_ascii_case("desc") => (name, Some(true)),
            Some(_) => return Err("the direction must be asc or desc"),
        };
        let (table, column) = name.split_once('.').map_or((None, name), |(table, column)| (Some(table.into()), column));
        Ok(Self { table, column: column.into(), descending })
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.table.iter().try_for_each(|table| write!(out, "{table}."))?;
        out.write_str(&self.column)
    }
}

impl SortKey {
    /// Text shows `total_ns` as `total`, so that names it too.
    pub fn column_in(&self, table: &Table) -> Option<usize> {
        let applies = self.table.as_ref().is_none_or(|name| *name == table.name);
        table.column(&self.column).or_else(|| table.column(&format!("{}_ns", self.column))).filter(|_| applies)
    }
}

pub fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Int(number) => Some(number as f64),
        Value::Uint(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    }
}

/// Nulls come last in either direction.
fn compare(a: &Value, b: &Value, descending: Option<bool>) -> Ordering {
    let kind = |value: &Value| match value {
        Value::Int(_) | Value::Uint(_) | Value::Float(_) => 0,
        Value::Text(_) => 1,
        Value::Path(_) => 2,
        _ => 3,
    };
    let whole = |value: &Value| match *value {
        Value::Int(number) => i128::from(number),
        Value::Uint(number) => number.into(),
        Value::Float(number) => number as i128,
        _ => 0,
    };
    let ascending = match (a, b) {
        _ if kind(a) != kind(b) => return kind(a).cmp(&kind(b)),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Path(a), Value::Path(b)) => a.cmp(b),
        _ => number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)).then(whole(a).cmp(&whole(b))),
    };
    if descending.unwrap_or(kind(a) == 0) { ascending.reverse() } else { ascending }
}

/// Puts the rows of each table in order, for a reader who will see `top` of them.
pub fn arrange(tables: &mut [Table], keys: &[SortKey], top: Option<usize>) -> Result<()> {
    if let Some(key) = keys.iter().find(|key| !tables.iter().any(|table| key.column_in(table).is_some())) {
        bail!(OptionError(format!("--sort {key}: no table that is printed has that column")));
    }
    for table in tables {
        if top > Some(table.rows.len()) || keys.iter().any(|key| key.column_in(table).is_some()) {
            table.unfold();
        }
        sort(table, keys);
    }
    Ok(())
}

fn sort(table: &mut Table, keys: &[SortKey]) {
    let mut order: Vec<_> = keys.iter().filter_map(|key| Some((key.column_in(table)?, key.descending))).collect();
    if order.is_empty() {
        order.extend(table.order.as_ref().and_then(|name| table.column(name)).map(|column| (column, Some(true))));
    }
    if order.is_empty() {
        return;
    }
    order.extend((0..table.columns.len()).map(|column| (column, Some(false))));
    let by_order = |a: &Vec<Value>, b: &Vec<Value>| {
        let mut verdicts = order.iter().map(|&(column, descending)| compare(&a[column], &b[column], descending));
        verdicts.find(|verdict| verdict.is_ne()).unwrap_or(Ordering::Equal)
    };
    let Some(parents) = parents(table) else { return table.rows.sort_by(by_order) };

    // In a tree only siblings change places.
    let mut children = vec![Vec::new(); table.rows.len() + 1];
    for (row, parent) in parents.into_iter().enumerate() {
        children[parent.unwrap_or(table.rows.len())].push(row);
    }
    children.iter_mut().for_each(|siblings| siblings.sort_by(|&a, &b| by_order(&table.rows[b], &table.rows[a])));
    let mut pending = children.pop().unwrap_or_default();
    let mut rows = std::mem::take(&mut table.rows);
    while let Some(row) = pending.pop() {
        table.rows.push(std::mem::take(&mut rows[row]));
        pending.append(&mut children[row]);
    }
}

/// The parent of each row, if the table is a tree.
pub fn parents(table: &Table) -> Option<Vec<Option<usize>>> {
    let column = table.column(table.tree.as_ref()?)?;
    let mut ancestors = Vec::new();
    let parents = table.rows.iter().enumerate().map(|(index, row)| {
        ancestors.truncate(number(&row[column]).unwrap_or(0.0) as usize);
        let parent = ancestors.last().copied();
        ancestors.push(index);
        parent
    });
    Some(parents.collect())
}
