//! Makes one table of those that a module made of different processes.

use crate::eztrace;
use crate::rows::{Rows, unsigned};
use std::collections::BTreeMap;
use tracemill_sdk::{Table, Value, row};

/// `None` if one of them cannot be put together from its rows.
pub fn combine_tables(tables: impl Iterator<Item = Table>) -> Option<Vec<Table>> {
    let mut pieces: Vec<(Table, usize)> = Vec::new();
    for table in tables {
        let has_rows = usize::from(!table.rows.is_empty());
        match pieces.iter_mut().find(|(known, _)| known.name == table.name && known.columns == table.columns) {
            Some(piece @ (_, 0)) if has_rows == 1 => *piece = (table, 1),
            Some((known, count)) => {
                known.rows.extend(table.rows);
                *count += has_rows;
            }
            None => pieces.push((table, has_rows)),
        }
    }
    pieces.into_iter().map(|(table, count)| if count > 1 { combine(table) } else { Some(table) }).collect()
}

fn combine(mut table: Table) -> Option<Table> {
    let rows = std::mem::take(&mut table.rows);
    table.rows = match &*table.name {
        "mpi_calls" => sum_calls(rows),
        "counted" => sum_counted(rows),
        "memory" => eztrace::combine_heaps(rows),
        "papi" => eztrace::combine_hardware_counters(rows),
        _ => table.column("process").map(|_| rows)?,
    };
    Some(table)
}

fn sum_calls(rows: Rows) -> Rows {
    let mut totals = BTreeMap::<String, [Option<u64>; 2]>::new();
    for row in rows {
        for (total, cell) in totals.entry(row[0].to_string()).or_default().iter_mut().zip(&row[1..]) {
            *total = total.iter().copied().chain(unsigned(cell)).reduce(u64::saturating_add);
        }
    }
    totals.into_iter().map(|(call, [count, bytes])| row![call, count, bytes]).collect()
}

fn sum_counted(rows: Rows) -> Rows {
    let mut totals = BTreeMap::<(String, Option<String>), u64>::new();
    for row in rows {
        let name = row.get(1).filter(|name| !matches!(name, Value::Null)).map(Value::to_string);
        let total = totals.entry((row[0].to_string(), name)).or_default();
        *total = total.saturating_add(row.get(2).and_then(unsigned).unwrap_or(0));
    }
    totals.into_iter().map(|((construct, name), count)| row![construct, name, count]).collect()
}
