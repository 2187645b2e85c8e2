//! Tables on their way out: which ones, in what order, and in what form.

mod data;
mod selection;
mod sort;
pub mod text;
pub use tracemill_model::units;
mod verdict;

pub use data::{FORMAT, json_value};
pub use selection::Selection;
pub use sort::number;
pub use verdict::Verdict;

use crate::device_options::CommandOptions;
use crate::{Usage, terminal};
use anyhow::{Context, Result, bail};
use clap::Args;
use sort::SortKey;
use std::io::{self, BufWriter, Write};
use tracemill_model::Anomalies;
use tracemill_sdk::{Table, row};

#[derive(Args, Default)]
#[command(next_help_heading = "Tables")]
pub struct TableOptions {
    /// Print the tables as JSON
    #[arg(long, conflicts_with = "csv")]
    pub json: bool,
    /// Print one table as CSV
    #[arg(long)]
    pub csv: bool,
    /// Order rows by a column (repeatable) [default: longest first, ties by name]
    #[arg(long, value_name = "[TABLE.]COLUMN[:asc|:desc]")]
    sort: Vec<SortKey>,
    /// Rows of each table in text; JSON and CSV hold them all
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// In `balance`, a call is balanced if its time varies less than this between ranks [default: 0.05]
    #[arg(long, value_name = "RATIO", value_parser = parse_ratio)]
    balance_floor: Option<f64>,
    #[command(flatten)]
    pub commands: CommandOptions,
}

impl TableOptions {
    pub fn is_given(&self) -> bool {
        self.json || self.csv || self.sorts() || self.top.is_some()
    }

    pub fn sorts(&self) -> bool {
        !self.sort.is_empty()
    }

    pub fn analysis(&self) -> tracemill_analysis::Options {
        tracemill_analysis::Options {
            commands: self.commands.filter(),
            commands_by_type: self.commands.by_type(),
            balance_floor: self.balance_floor,
            ..Default::default()
        }
    }

    /// What `--stats` with these names asks for.
    pub fn select(&self, names: &[String]) -> Result<Selection> {
        let mut names: Vec<String> =
            names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
        let everything = names.iter().any(|name| name == "all");
        names.retain(|name| name != "all");
        if !self.json && !self.csv && names.iter().any(|name| name == "timers") {
            names.push("counter_totals".into());
        }
        Ok(match names.len() {
            _ if self.csv && (everything || names.len() != 1) => {
                bail!(Usage("--csv prints one table; name it, as in --stats=states".into()))
            }
            _ if everything => Selection::All(names),
            0 if self.json => Selection::Standard,
            0 => Selection::Summary,
            _ => Selection::Named(names),
        })
    }

    pub fn arrange(&self, tables: &mut [Table]) -> Result<()> {
        if let Some(key) = self.sort.iter().find(|key| !tables.iter().any(|table| key.column_in(table).is_some())) {
            bail!(Usage(format!("--sort {key}: no table that is printed has that column")));
        }
        for table in tables {
            if self.top > Some(table.rows.len()) || self.sort.iter().any(|key| key.column_in(table).is_some()) {
                table.unfold();
            }
            sort::sort(table, &self.sort);
        }
        Ok(())
    }

    pub fn print(&self, tables: &[Table], selection: &Selection) -> Result<()> {
        if self.top.is_some() && (self.json || self.csv) {
            terminal::note("--top only shortens text; JSON and CSV hold every row");
        }
        to_stdout(|out| match tables {
            _ if self.json => data::json(out, tables),
            [table] if self.csv => data::csv(out, table),
            _ => text::report(out, tables, selection, self.top),
        })
    }
}

fn parse_ratio(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|ratio| (0.0..f64::INFINITY).contains(ratio))
        .ok_or("write a number from 0 up, such as 0.05")
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).context("cannot write to stdout")
}

pub fn anomalies_table(anomalies: &Anomalies) -> Table {
    let mut table = Table::new("anomalies", "Anomalies", &["kind", "count", "first", "advice"]).largest_first("count");
    table.rows = anomalies.iter().map(|(kind, found)| row![kind, found.count, &*found.first, &*found.advice]).collect();
    table
}
