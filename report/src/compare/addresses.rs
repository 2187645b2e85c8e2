//! Takes addresses out of names, since they move with every run or build.
//!
//! Names that differ only in an address are numbered in its order, if both runs have as many.
//! Otherwise nothing says which is which, and they count as one.

use super::profile::Profile;
use std::collections::{BTreeMap, BTreeSet};

/// By the text before and after the address, the addresses of each run.
pub struct Addresses(BTreeMap<(String, String), [Vec<u64>; 2]>);

/// An address is a word of its own, as in `0x4010`, or an offset, as in `main+0x1f`.
fn split(name: &str) -> Option<((String, String), u64)> {
    let (before, rest) = name.rsplit_once("0x")?;
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(rest.len()));
    let address = u64::from_str_radix(digits, 16).ok()?;
    (before.is_empty() || before.ends_with(['+', ' '])).then(|| ((before.into(), after.into()), address))
}

impl Addresses {
    pub fn of(profiles: [&Profile; 2]) -> Self {
        let mut found = BTreeMap::<_, [Vec<u64>; 2]>::new();
        for (side, profile) in profiles.into_iter().enumerate() {
            let names = profile.times.iter().flatten().flat_map(|times| &times.entries).flat_map(|entry| &entry.0);
            for (around, address) in names.filter_map(|name| split(name)).collect::<BTreeSet<_>>() {
                found.entry(around).or_default()[side].push(address);
            }
        }
        Self(found)
    }

    pub fn removed_from(&self, name: &str, side: usize) -> String {
        let Some((around, address)) = split(name) else { return name.into() };
        let sides = &self.0[&around];
        let stand_in = match sides[0].len() == sides[1].len() {
            true => format!("(address {})", sides[side].partition_point(|&other| other < address) + 1),
            false => "(any address)".into(),
        };
        [around.0, stand_in, around.1].concat()
    }
}
