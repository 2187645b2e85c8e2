//! The options about tables: which ones, in what order, and in what form.

use super::devices::CommandArguments;
use crate::terminal::{self, to_stdout};
use anyhow::{Result, bail};
use clap::Args;
use tracemill_analysis::Selection;
use tracemill_model::OptionError;
use tracemill_report::sort::{self, SortKey};
use tracemill_report::{data, text};
use tracemill_sdk::Table;

#[derive(Args)]
#[command(next_help_heading = "Tables")]
pub struct TableArguments {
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
    pub commands: CommandArguments,
}

impl TableArguments {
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
                bail!(OptionError("--csv prints one table; name it, as in --stats=states".into()))
            }
            _ if everything => Selection::All(names),
            0 if self.json => Selection::Standard,
            0 => Selection::Summary,
            _ => Selection::Named(names),
        })
    }

    pub fn arrange(&self, tables: &mut [Table]) -> Result<()> {
        sort::arrange(tables, &self.sort, self.top)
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
