//! Which tables a command is to make.

use crate::{ANALYSES, Registration, Tier};
use anyhow::{Result, bail};
use tracemill_model::OptionError;
use tracemill_sdk::Table;

pub enum Selection {
    Nothing,
    /// What fits a screen.
    Summary,
    /// All that is cheap to make.
    Standard,
    /// Every table, with these among the ones that only come by name.
    All(Vec<String>),
    Named(Vec<String>),
    /// Those of these that exist.
    IfPresent(Vec<String>),
}

impl Selection {
    fn names(&self) -> &[String] {
        match self {
            Self::All(names) | Self::Named(names) | Self::IfPresent(names) => names,
            _ => &[],
        }
    }

    pub fn asks_by_name(&self, table: &str) -> bool {
        self.names().iter().any(|name| name == table)
    }

    pub fn needs(&self, analysis: &Registration, may_have_samples: bool) -> bool {
        let by_tier = match self {
            Self::Nothing | Self::Named(_) | Self::IfPresent(_) => false,
            Self::Summary => analysis.tier <= if may_have_samples { Tier::Sampled } else { Tier::Summary },
            Self::Standard => analysis.tier <= Tier::Standard,
            Self::All(_) => analysis.tier < Tier::ByName,
        };
        // Only `explain` can tell the threads' roles.
        let gives_roles = may_have_samples && analysis.create.is_none() && self.asks_by_name("cpu");
        by_tier || gives_roles || analysis.tables.iter().any(|table| self.asks_by_name(table))
    }

    /// Whether a table that is no part of the summary is kept, once its analysis has run.
    pub fn keeps(&self, table: &str) -> bool {
        matches!(self, Self::Standard | Self::All(_)) || self.asks_by_name(table)
    }

    /// Keeps what was asked for. Modules' tables are only known now, so a wrong name is too.
    pub fn pick(&self, mut tables: Vec<Table>, of_modules: Vec<Table>) -> Result<Vec<Table>> {
        let mut known: Vec<String> =
            ANALYSES.iter().flat_map(|analysis| analysis.tables).map(|&name| name.into()).collect();
        known.extend(tables.iter().map(|table| table.name.clone()));
        for table in of_modules {
            if known.contains(&table.name) {
                bail!("a module adds a table named {}, but there is already one", table.name);
            }
            known.push(table.name.clone());
            if self.lists(&table) {
                tables.push(table);
            }
        }
        if let Some(name) = self.names().iter().find(|name| !known.contains(name))
            && !matches!(self, Self::IfPresent(_))
        {
            known.sort();
            known.dedup();
            bail!(OptionError(format!("--stats={name}: no such table; there are {}", known.join(", "))));
        }
        self.keep(&mut tables);
        Ok(tables)
    }

    /// Every table, and those of this selection that only come by name.
    pub fn widened(&self) -> Self {
        Self::All(self.names().into())
    }

    /// Of the tables of [`Self::widened`], those that this selection would have made.
    pub fn narrow(&self, tables: &mut Vec<Table>) {
        tables.retain(|table| match ANALYSES.iter().find(|analysis| analysis.tables.contains(&&*table.name)) {
            Some(analysis) => self.needs(analysis, true),
            None => self.lists(table) || ["anomalies", "clocks", "processes"].contains(&&*table.name),
        });
        self.keep(tables);
    }

    /// Whether a module's table is in the report.
    fn lists(&self, table: &Table) -> bool {
        !table.rows.is_empty() || matches!(self, Self::All(_) | Self::Named(_))
    }

    fn keep(&self, tables: &mut Vec<Table>) {
        match self {
            Self::Nothing => tables.clear(),
            Self::Summary => tables.retain(|table| table.in_summary),
            Self::Standard | Self::All(_) => {}
            Self::Named(names) | Self::IfPresent(names) => {
                tables.retain(|table| names.contains(&table.name));
                tables.sort_by_key(|table| names.iter().position(|name| *name == table.name));
            }
        }
    }
}
