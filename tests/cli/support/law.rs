//! The law of `explain`: the verdict and the tables divide the same waiting, and no share passes the whole.

use super::{Sandbox, Tables};
use std::path::Path;

impl Tables {
    /// An empty cell counts as 0.
    #[track_caller]
    pub fn sum(&self, table: &str, column: &str) -> u64 {
        assert!(self.rows(table).iter().all(|row| row.get(column).is_some()), "no column {column} in {table}");
        self.rows(table).iter().filter_map(|row| row[column].as_u64()).sum()
    }
}

/// The words of a verdict, without their punctuation.
fn words_of(verdict: &str) -> Vec<&str> {
    verdict.split_whitespace().map(|word| word.trim_matches(['(', ')', ',', '.', ':', ';'])).collect()
}

/// A time that is shown with three digits.
fn nanoseconds(number: &str, unit: &str) -> f64 {
    let scales = [("ns", 1.0), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
    let (_, scale) = scales.into_iter().find(|&(name, _)| name == unit).unwrap_or_else(|| panic!("the unit {unit}"));
    number.parse::<f64>().unwrap() * scale
}

/// From "the waiting is 306 ms in all", or else from "271 ms (16.4%) waiting".
fn waiting_in(words: &[&str]) -> Option<f64> {
    let in_all = words.windows(6).find(|six| six[..2] == ["waiting", "is"] && six[4..] == ["in", "all"]);
    let plain = words.windows(4).find(|four| four[3] == "waiting" && four[2].ends_with('%'));
    in_all.map(|six| nanoseconds(six[2], six[3])).or_else(|| plain.map(|four| nanoseconds(four[0], four[1])))
}

/// Explains a run, requires the law of it, and gives the tables.
#[track_caller]
pub fn lawful(sandbox: &Sandbox, arguments: &str, paths: &[&Path]) -> Tables {
    let line = format!("explain {arguments}");
    let tables = sandbox.tables(&line, paths);
    let case = format!("{line} {paths:?}");
    let waiting = tables.sum("efficiency", "wait_ns");
    let divided = [
        ("waits", "wait_ns"),
        ("thread_time", "wait_ns"),
        ("blame", "direct_ns"),
        ("blame", "root_cause_ns"),
        ("causes", "cost_ns"),
    ];
    for (table, column) in divided {
        assert_eq!(tables.sum(table, column), waiting, "{table}.{column} of {case}");
    }

    let efficiency = &tables.rows("efficiency")[0];
    let of_run = |column: &str| tables.sum("efficiency", column);
    let parts = ["useful_ns", "overhead_ns", "wait_ns", "untraced_ns", "unstarted_ns", "ended_ns"];
    assert_eq!(
        parts.map(of_run).iter().sum::<u64>() - of_run("hidden_ns"),
        of_run("workers") * (of_run("end_ns") - of_run("begin_ns")),
        "{efficiency} of {case}"
    );
    let ratios = ["load_balance", "communication", "parallel", "serialisation", "transfer", "share", "useful_share"];
    for table in ["efficiency", "waits", "blame", "causes", "critical_path", "thread_time"] {
        for row in tables.rows(table) {
            let is_a_share = |ratio: &str| row[ratio].as_f64().is_none_or(|share| (0.0..=1.0).contains(&share));
            assert!(ratios.into_iter().all(is_a_share), "{row} in {table} of {case}");
        }
    }

    let verdict = sandbox.tracemill(&line, paths).ok();
    let words = words_of(&verdict);
    for percentage in words.iter().filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok()) {
        assert!(percentage <= 100.0, "{verdict} of {case}");
    }
    let said = waiting_in(&words).unwrap_or(0.0);
    assert!((said - waiting as f64).abs() <= 0.005 * waiting as f64, "{waiting} ns against {verdict} of {case}");
    tables
}
