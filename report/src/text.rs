//! Tables for people: the top rows, aligned, in scaled units.

use super::sort::{number, parents};
use comfy_table::CellAlignment;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use tracemill_analysis::Selection;
use tracemill_formats::shared::units;
use tracemill_sdk::{CallPath, Table, Value};

pub use tracemill_formats::shared::terminal::printable;

const SUMMARY_ROWS: usize = 8;
const USUAL_ROWS: usize = 25;
const BAR_CELLS: usize = 10;
const NAME_WIDTH: usize = 48;
const MATRIX_RANKS: usize = 10;
const PARAMETERS: [char; 2] = ['(', ')'];
const TEMPLATE_ARGUMENTS: [char; 2] = ['<', '>'];

pub fn report(out: &mut dyn Write, tables: &[Table], selection: &Selection, top: Option<usize>) -> io::Result<()> {
    let brief = matches!(selection, Selection::Summary);
    let shown = tables.iter().filter(|table| !table.rows.is_empty() || selection.asks_by_name(&table.name));
    for (index, table) in shown.enumerate() {
        if index > 0 {
            writeln!(out)?;
        }
        let rows = top.unwrap_or(if brief && table.tree.is_none() { SUMMARY_ROWS } else { USUAL_ROWS });
        match &*table.name {
            "run" if brief => headline(out, table)?,
            "messages" => {
                let fits = matrix(out, table)?;
                if fits && !brief {
                    writeln!(out)?;
                }
                if !(fits && brief) {
                    one_table(out, table, rows, brief)?;
                }
            }
            _ => one_table(out, table, rows, brief)?,
        }
    }
    Ok(())
}

fn headline(out: &mut dyn Write, run: &Table) -> io::Result<()> {
    let cell = |name| run.column(name).and_then(|column| number(&run.rows[0][column])).unwrap_or(0.0);
    let count = |one, many| units::counted(cell(many) as u64, one, many);
    let events = count("event", "events");
    let processes = count("process", "processes");
    let threads = count("thread", "threads");
    writeln!(out, "{events} over {}, from {threads} in {processes}", units::time(cell("duration_ns")))
}

/// A value in the unit that its column's name gives.
pub fn cell(column: &str, value: &Value) -> String {
    const SHARES: [&str; 3] = ["load_balance", "communication", "parallel"];
    match (number(value), value) {
        (Some(nanos), _) if column.ends_with("_ns") => units::time(nanos),
        (Some(rate), _) if column.ends_with("bytes_per_s") => units::bytes(rate) + "/s",
        (Some(bytes), _) if column.ends_with("bytes") => units::bytes(bytes),
        (Some(share), _) if column.ends_with("share") || SHARES.contains(&column) => units::percent(share),
        (_, Value::Float(real)) => units::real(*real),
        (_, Value::Null) => "-".into(),
        _ => printable(&value.to_string()),
    }
}

/// Enough of a path's text for [`shortened`], where the whole could be megabytes.
pub fn inner_frames(path: &CallPath, width: usize) -> String {
    let mut length = 0;
    let needed = |name: &&str| {
        let is_needed = length <= width;
        length += without_lists(&without_lists(name, PARAMETERS), TEMPLATE_ARGUMENTS).chars().count().max(1);
        is_needed
    };
    let mut names = Vec::from_iter(path.outwards().take_while(needed));
    names.reverse();
    names.join(" > ")
}

/// `f(int, int)` becomes `f(…)`. Only a list that directly follows a name is one.
fn without_lists(text: &str, [open, close]: [char; 2]) -> Cow<'_, str> {
    let mut kept = String::new();
    let mut depth = 0;
    let mut previous = ' ';
    for character in text.chars() {
        if depth == 0 {
            kept.push(character);
            let follows_name = previous.is_alphanumeric() || matches!(previous, '_' | '>' | ')');
            depth = usize::from(character == open && follows_name);
        } else if character == open {
            depth += 1;
        } else if character == close {
            depth -= 1;
            if depth == 0 {
                kept.extend((previous != open).then_some('…').into_iter().chain([close]));
            }
        }
        previous = character;
    }
    if depth == 0 { kept.into() } else { text.into() }
}

/// Names lose their parameters first, and then their template arguments. After that a path loses its
/// outer frames, and a name its middle.
pub fn shortened(mut text: String, width: usize) -> String {
    for brackets in [PARAMETERS, TEMPLATE_ARGUMENTS] {
        if text.chars().count() > width {
            text = without_lists(&text, brackets).into_owned();
        }
    }
    if text.chars().count() > width
        && let Some((start, _)) =
            text.rmatch_indices(" > ").take_while(|(start, _)| text[*start..].chars().count() < width).last()
    {
        text = format!("…{}", text[start..].trim_start_matches(" > …"));
    }
    let length = text.chars().count();
    if length <= width {
        return text;
    }
    let head = width / 3;
    text.chars().take(head).chain(['…']).chain(text.chars().skip(length - (width - head - 1))).collect()
}

/// The rows to show. In a tree they are the largest ones, with their ancestors.
pub fn top_rows(table: &Table, count: usize, weight: Option<usize>) -> Vec<usize> {
    let (Some(parents), Some(weight)) = (parents(table), weight) else {
        return (0..table.rows.len().min(count)).collect();
    };
    let weight_of = |row: usize| number(&table.rows[row][weight]).unwrap_or(0.0);
    let mut by_weight: Vec<usize> = (0..table.rows.len()).collect();
    by_weight.sort_by(|&a, &b| weight_of(b).total_cmp(&weight_of(a)));
    let mut kept = BTreeSet::new();
    for row in by_weight {
        let lineage = std::iter::successors(Some(row), |&row| parents[row]);
        let new: Vec<usize> = lineage.take_while(|row| !kept.contains(row)).take(count + 1).collect();
        if kept.len() + new.len() <= count {
            kept.extend(new);
        }
    }
    kept.into_iter().collect()
}

pub fn one_table(out: &mut dyn Write, table: &Table, count: usize, brief: bool) -> io::Result<()> {
    writeln!(out, "{}", printable(&table.title))?;
    if table.rows.is_empty() {
        return writeln!(out, "  {}", printable(table.if_empty.as_deref().unwrap_or("none")));
    }
    let [bar, tree, order] = [&table.bar, &table.tree, &table.order].map(|name| table.column(name.as_ref()?));
    let rows = top_rows(table, count.min(table.rows.len()), order.or(bar));
    let has_values = |column: usize| table.rows.iter().any(|row| row[column] != Value::Null);
    let is_detail =
        |column: usize| (brief && table.columns[column] == "source") || table.details.contains(&table.columns[column]);
    let columns: Vec<usize> =
        (0..table.columns.len()).filter(|&c| Some(c) != tree && has_values(c) && !is_detail(c)).collect();
    let bar_scale = bar.map(|bar| match table.columns[bar].ends_with("share") {
        true => 1.0,
        false => table.rows.iter().filter_map(|row| number(&row[bar])).sum(),
    });

    let width = if brief { NAME_WIDTH } else { 2 * NAME_WIDTH };
    let mut lines =
        vec![columns.iter().map(|&c| printable(table.columns[c].trim_end_matches("_ns"))).collect::<Vec<_>>()];
    for row in rows.iter().map(|&row| &table.rows[row]) {
        let cells = columns.iter().map(|&c| match (&row[c], tree.filter(|_| c == 0)) {
            (value, Some(depth)) => {
                let name = if let Value::Path(path) = value {
                    path.outwards().next().unwrap_or("(all)").into()
                } else {
                    value.to_string()
                };
                "  ".repeat((number(&row[depth]).unwrap_or(0.0) as usize).min(40))
                    + &shortened(printable(&name), NAME_WIDTH)
            }
            (value, None) if table.name == "anomalies" => cell(&table.columns[c], value),
            (Value::Path(path), None) => shortened(printable(&inner_frames(path, width)), width),
            (value, None) => shortened(cell(&table.columns[c], value), width),
        });
        let share = bar.zip(bar_scale).map(|(bar, scale)| number(&row[bar]).unwrap_or(0.0) / scale);
        lines.push(cells.chain(share.map(|share| units::bar(share, BAR_CELLS))).collect());
    }
    let numeric: Vec<bool> = columns.iter().map(|&c| table.rows.iter().any(|row| number(&row[c]).is_some())).collect();
    aligned(out, lines, &numeric)?;
    match table.row_count() - rows.len() {
        0 => Ok(()),
        left_out => writeln!(out, "  … and {left_out} more (--top {} shows all)", table.row_count()),
    }
}

pub fn aligned(out: &mut dyn Write, lines: Vec<Vec<String>>, right: &[bool]) -> io::Result<()> {
    let mut grid = comfy_table::Table::new();
    grid.load_preset(comfy_table::presets::NOTHING).add_rows(lines);
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if right.get(index) == Some(&true) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Draws `messages` as a matrix, and says whether it fitted.
fn matrix(out: &mut dyn Write, table: &Table) -> io::Result<bool> {
    let Some(columns) =
        ["from", "to", "count", "bytes"].iter().map(|name| table.column(name)).collect::<Option<Vec<_>>>()
    else {
        return Ok(false);
    };
    let whole = |row: &[Value], index: usize| number(&row[columns[index]]).unwrap_or(0.0) as u64;
    let cells: BTreeMap<_, _> =
        table.rows.iter().map(|row| ((whole(row, 0), whole(row, 1)), (whole(row, 2), whole(row, 3)))).collect();
    let ranks: BTreeSet<u64> = cells.keys().flat_map(|&(from, to)| [from, to]).collect();
    if ranks.is_empty() || ranks.len() > MATRIX_RANKS {
        return Ok(false);
    }
    writeln!(out, "Message matrix (count, bytes)")?;
    let mut lines = vec![std::iter::once(String::new()).chain(ranks.iter().map(|to| format!("to {to}"))).collect()];
    for &from in &ranks {
        let describe = |&(count, bytes): &(u64, u64)| format!("{count}, {}", units::bytes(bytes as f64));
        let row = ranks.iter().map(|&to| cells.get(&(from, to)).filter(|cell| cell.0 > 0).map_or("·".into(), describe));
        lines.push(std::iter::once(format!("from {from}")).chain(row).collect());
    }
    aligned(out, lines, &[[false].as_slice(), &[true; MATRIX_RANKS]].concat()).map(|()| true)
}
