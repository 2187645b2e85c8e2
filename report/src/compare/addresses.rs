//! Takes addresses out of names, since they move with every run or build.
//!
//! Names that differ only in an address are numbered in its order, if all runs have as many.
//! Otherwise nothing says which is which, and they count as one.

use super::profile::Profile;
use std::collections::{BTreeMap, BTreeSet};

/// By the text before and after the address, the addresses of each run.
pub struct Addresses(BTreeMap<(String, String), Vec<Vec<u64>>>);

/// An address is a word of its own, as in `0x4010`, or an offset, as in `main+0x1f`.
fn split(name: &str) -> Option<((String, String), u64)> {
    let (before, rest) = name.rsplit_once("0x")?;
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(rest.len()));
    let address = u64::from_str_radix(digits, 16).ok()?;
    (before.is_empty() || before.ends_with(['+', ' '])).then(|| ((before.into(), after.into()), address))
}

impl Addresses {
    pub fn of(runs: &[&Profile]) -> Self {
        let mut found = BTreeMap::new();
        for (run, profile) in runs.iter().enumerate() {
            let entries = profile.times.iter().flatten().flat_map(|times| &times.entries);
            let names = entries.flat_map(|entry| &entry.names);
            for (around, address) in names.filter_map(|name| split(name)).collect::<BTreeSet<_>>() {
                found.entry(around).or_insert_with(|| vec![Vec::new(); runs.len()])[run].push(address);
            }
        }
        Self(found)
    }

    pub fn removed_from(&self, name: &str, run: usize) -> String {
        let Some((around, address)) = split(name) else { return name.into() };
        let runs = &self.0[&around];
        let stand_in = match runs.iter().all(|other| other.len() == runs[run].len()) {
            true => format!("(address {})", runs[run].partition_point(|&other| other < address) + 1),
            false => "(any address)".into(),
        };
        [around.0, stand_in, around.1].concat()
    }
}
