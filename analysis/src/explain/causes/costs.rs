//! Shares the waiting of each site among the call paths with an excess there, and then among their threads.

use super::excess::{Excess, Excesses};
use super::steps::{Brevity, Steps};
use super::{surplus, twins};
use crate::explain::items::{ItemId, Items, UNATTRIBUTED};
use std::collections::BTreeMap;
use tracemill_model::{Catalog, PathId};

/// An excess stands by itself once it is this many times its sampling error.
pub const SIGNIFICANT: f64 = 2.0;

pub const NEARLY_ALL: f64 = 0.9;

/// What is known of the cost of one call path.
#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// Over the sites where it costs anything.
    pub excess: Excess,
    /// The site where it costs the most, and how much.
    pub site: Option<(f64, PathId)>,
    /// The part of its cost that arose where the waiters did not run it at all.
    pub while_alone: f64,
}

pub struct Costs {
    /// By item, in nanoseconds.
    pub of_lateness: Vec<f64>,
    pub of_holding: Vec<f64>,
    /// The part of the first that is the time of idle cores.
    pub of_idle_cores: Vec<f64>,
    pub evidence: BTreeMap<PathId, Evidence>,
    /// For a path, another that is the same code under other callers.
    pub twins: BTreeMap<PathId, PathId>,
}

pub fn share_out(catalog: &Catalog, items: &mut Items, steps: &Steps, excesses: &Excesses) -> Costs {
    let mut by_site = excesses.by_site();
    let mut unattributed = steps.unattributed;
    let mut twins = BTreeMap::new();
    let mut surpluses = surplus::by_site(catalog, items, excesses);
    let mut of_surpluses = Vec::new();
    let mut by_path = BTreeMap::<PathId, f64>::new();
    let mut idle_by_path = BTreeMap::<PathId, f64>::new();
    let mut unattributed_idleness = 0.0;
    let mut evidence = BTreeMap::<PathId, Evidence>::new();
    for (site, waited) in BTreeMap::from_iter(excesses.waited_at.iter().map(|(&site, &waited)| (site, waited as f64))) {
        let mut at_site = by_site.remove(&site).unwrap_or_default();
        let unknown = at_site.remove(&None).map_or(0.0, |excess| excess.time.max(0.0));
        let mut known = BTreeMap::from_iter(at_site.into_iter().filter_map(|(path, excess)| Some((path?, excess))));
        twins.extend(twins::cancel(catalog, &mut known));
        let weights = without_noise(catalog, &known);
        let explained: f64 = weights.iter().map(|weight| weight.1).sum();
        let most_unknown = excesses.most_unattributed.get(&site).copied().unwrap_or(0.0).max(waited - explained);
        let unknown = unknown.min(most_unknown);
        let whole = unknown + explained;
        let unexplained = if whole > 0.0 { waited * unknown / whole } else { waited };
        unattributed += unexplained;
        let idle_share = f64::from(u8::from(Brevity::is_site(site)));
        unattributed_idleness += idle_share * unexplained;

        let surpluses = surpluses.remove(&site).unwrap_or_default();
        let surplus: f64 = surpluses.iter().map(|&(_, surplus)| surplus).sum();
        let taken = surplus.min(waited - unexplained).max(0.0);
        of_surpluses.extend(surpluses.into_iter().map(|(item, own)| (item, own * taken / surplus)));
        let share_left = if taken > 0.0 { 1.0 - taken / (waited - unexplained) } else { 1.0 };
        for (path, weight) in weights {
            let cost = share_left * waited * weight / whole;
            *by_path.entry(path).or_default() += cost;
            *idle_by_path.entry(path).or_default() += idle_share * cost;
            let evidence = evidence.entry(path).or_default();
            let excess = &known[&path];
            evidence.excess.add(excess);
            evidence.while_alone += if excess.time >= NEARLY_ALL * excess.gross { cost } else { 0.0 };
            evidence.site = evidence.site.filter(|site| site.0 >= cost).or(Some((cost, site)));
        }
    }
    let of_holding = of_holding(items, steps);
    let mut of_lateness = among_threads(items, excesses, &by_path);
    let idle_share = |path| idle_by_path.get(path).map_or(0.0, |idle| idle / by_path[path].max(f64::MIN_POSITIVE));
    let mut of_idle_cores =
        Vec::from_iter(items.all.iter().zip(&of_lateness).map(|(item, cost)| cost * idle_share(&item.path)));
    of_idle_cores[UNATTRIBUTED as usize] = unattributed_idleness;
    of_lateness[UNATTRIBUTED as usize] = unattributed;
    for (item, cost) in of_surpluses {
        of_lateness[item as usize] += cost;
    }
    Costs { of_lateness, of_holding, of_idle_cores, evidence, twins }
}

/// The positive excess of each path. One that sampling noise could explain is first added to its
/// caller's, where noise cancels and a small but steady excess of many callees adds up.
fn without_noise(catalog: &Catalog, excesses: &BTreeMap<PathId, Excess>) -> Vec<(PathId, f64)> {
    let member =
        |(&path, excess): (&PathId, &Excess)| (path, (*excess, Vec::from_iter((excess.time > 0.0).then_some(path))));
    let mut groups = BTreeMap::from_iter(excesses.iter().map(member));
    let mut weights = Vec::new();
    while let Some((path, (sum, mut members))) = groups.pop_last() {
        if path != PathId::ROOT && sum.time.abs() < SIGNIFICANT * sum.variance.sqrt() {
            let caller = groups.entry(catalog[path].parent).or_default();
            caller.0.add(&sum);
            caller.1.append(&mut members);
        } else if sum.time > 0.0 {
            let gross: f64 = members.iter().map(|member| excesses[member].time).sum();
            weights.extend(members.into_iter().map(|member| (member, excesses[&member].time * (sum.time / gross))));
        }
    }
    weights
}

/// A thread's part of a path's cost is its time there before others' waits, less what the waiters spent there
/// on average.
fn among_threads(items: &Items, excesses: &Excesses, by_path: &BTreeMap<PathId, f64>) -> Vec<f64> {
    let mut runners = BTreeMap::<PathId, Vec<usize>>::new();
    for (index, item) in items.all[..excesses.runs.len()].iter().enumerate().skip(1) {
        if by_path.contains_key(&item.path) {
            runners.entry(item.path).or_default().push(index);
        }
    }
    let mut costs = vec![0.0; items.all.len()];
    for (path, runners) in runners {
        let runs = || runners.iter().map(|&item| &excesses.runs[item]);
        let usual = runs().map(|runs| runs.as_waiter).sum::<f64>() / runs().map(|runs| runs.releases).sum::<f64>();
        let mut weights = Vec::from_iter(runs().map(|runs| (runs.as_releaser - usual * runs.releases).max(0.0)));
        if weights.iter().all(|&weight| weight == 0.0) {
            weights = runs().map(|runs| runs.as_releaser).collect();
        }
        let whole: f64 = weights.iter().sum();
        runners.iter().zip(weights).for_each(|(&item, weight)| costs[item] = by_path[&path] * weight / whole);
    }
    costs
}

/// The blame of a frame that held others up goes to the samples that were taken meanwhile, if there are any.
fn of_holding(items: &mut Items, steps: &Steps) -> Vec<f64> {
    let samples = BTreeMap::from_iter(steps.holding_samples.iter().map(|(&key, &weight)| (key, weight)));
    let samples = Vec::from_iter(samples);
    let mut moves = Vec::<(ItemId, ItemId, f64)>::new();
    for of_frame in samples.chunk_by(|a, b| a.0.0 == b.0.0) {
        let frame = of_frame[0].0.0;
        let whole: f64 = of_frame.iter().map(|sample| sample.1).sum();
        for &((_, path), weight) in of_frame {
            let location = items.get(frame).location;
            moves.push((frame, items.id(location, path), items.get(frame).held_up * weight / whole));
        }
    }
    let mut costs = Vec::from_iter(items.all.iter().map(|item| item.held_up));
    moves.iter().for_each(|&(frame, _, _)| costs[frame as usize] = 0.0);
    moves.iter().for_each(|&(_, sampled, cost)| costs[sampled as usize] += cost);
    costs
}
