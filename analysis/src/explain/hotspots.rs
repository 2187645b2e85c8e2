//! The functions with the most of some amount, such as time. A library's functions count for their caller.

use super::Findings;
use super::blame::own_source;
use super::causes::Folding;
use super::result::Hotspot;
use std::collections::BTreeMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Nanos, State};

const MOST_HOTSPOTS: usize = 3;

pub struct Hotspots<'a> {
    catalog: &'a Catalog,
    findings: &'a Findings,
    /// By path.
    pub functions: Vec<Option<PathId>>,
}

#[derive(Default)]
struct Function {
    amount: f64,
    /// By the path of the function itself, and by the paths that count for it.
    by_caller: BTreeMap<PathId, f64>,
    by_path: BTreeMap<PathId, Nanos>,
}

impl<'a> Hotspots<'a> {
    pub fn new(folding: &Folding<'a>, findings: &'a Findings) -> Self {
        Self { catalog: folding.catalog, findings, functions: folding.functions() }
    }

    /// The largest first. Each has the call path under which it has the most.
    pub fn among(&self, amounts: &[(PathId, f64)]) -> Vec<Hotspot> {
        let mut by_state = BTreeMap::<Option<State>, Function>::new();
        for &(path, amount) in amounts.iter().filter(|&&(_, amount)| amount > 0.0) {
            let Some(own) = self.functions[path.index()] else { continue };
            let function = by_state.entry(self.catalog[own].state).or_default();
            function.amount += amount;
            *function.by_caller.entry(own).or_default() += amount;
            let sum = function.by_path.entry(path).or_default();
            *sum = sum.saturating_add(amount as Nanos);
        }
        let mut functions = Vec::from_iter(by_state.into_values());
        functions.sort_by(|a, b| b.amount.total_cmp(&a.amount));
        let hotspot = |Function { amount, by_caller, by_path }| {
            let (path, _) = by_caller.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
            Some(self.at(path, amount, &by_path))
        };
        functions.into_iter().take(MOST_HOTSPOTS).filter_map(hotspot).collect()
    }

    pub fn at(&self, path: PathId, amount: f64, by_path: &BTreeMap<PathId, Nanos>) -> Hotspot {
        let catalog = self.catalog;
        Hotspot {
            is_start: catalog[path].state.is_some_and(|state| catalog[state].role.is_start),
            path: catalog[path].names.clone(),
            source: own_source(catalog, path),
            hottest_line: self.findings.activity.lines.hottest(catalog, by_path),
            time: amount as Nanos,
        }
    }
}
