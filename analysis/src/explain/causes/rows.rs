//! Gathers the costs of the items into the rows of `causes` and `delays`.

use super::costs::{Costs, SIGNIFICANT};
use super::excess::{Excess, Runs};
use super::folding::{Folding, Unit, is_placeholder};
use super::steps::Brevity;
use super::surplus::peer_of;
use super::what_if::{RankDelay, Removal};
use super::{callees, whole_excess};
use crate::explain::blame::{apportion, names_on, own_source};
use crate::explain::items::{Item, UNATTRIBUTED};
use crate::explain::result::{Cause, Causes, Delay, Harm, Who};
use crate::explain::runtimes::{Gil, Starts};
use crate::explain::sets::fixed_point;
use crate::explain::{Findings, Role, roles};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_model::{Catalog, PathId, StateInfo, Workers};
use tracemill_sdk::{CallPath, Class, Location, LocationKind, Nanos, PerLocation};

/// A thread is among a cause's culprits if it has this share of the worst one's cost.
const CULPRITS_SHARE: f64 = 0.05;
/// A rank is delayed by a cause if it spends this many times as long in it as the others do.
const DELAYED: f64 = 1.1;
/// What stands for the empty path, where the cause is a host.
const OTHER_HOST_CODE: &str = "(other host code)";

/// What one thread spent in a cause.
#[derive(Clone, Copy, Default)]
struct Spent {
    time: f64,
    samples: f64,
}

impl Spent {
    fn add(&mut self, runs: &Runs) {
        self.time += runs.time;
        self.samples += runs.samples as f64;
    }
}

/// What is summed for one cause.
#[derive(Default)]
struct Sums {
    cost: Nanos,
    while_holding: f64,
    while_blocked: Nanos,
    under_gil: Nanos,
    is_start: bool,
    cost_by_path: BTreeMap<PathId, Nanos>,
    of_sleeps: Nanos,
    of_pauses: Nanos,
    of_idle_cores: f64,
    while_communicating: Nanos,
    samples: u64,
    excess: Excess,
    cost_by_site: BTreeMap<PathId, f64>,
    cost_by_thread: BTreeMap<Location, Nanos>,
    /// By thread or, where crews are compared, by device or process.
    spent: BTreeMap<Location, Spent>,
    while_alone: f64,
    /// All that count for it, with a cost or without.
    paths: BTreeSet<PathId>,
}

/// The cost of each item for one kind of harm. `None` marks an item that cannot do that harm.
struct Harmful {
    harm: Option<Harm>,
    costs: Vec<Option<Nanos>>,
}

/// The causes come with what has to be removed to find their gains, and with no gains yet.
pub fn gather(
    folding: &Folding,
    findings: &Findings,
    costs: &Costs,
    runs: &[Runs],
    gil: &Gil,
) -> (Causes, Vec<Removal>) {
    let catalog = folding.catalog;
    let items = &findings.items.all;
    let whole_costs = in_whole_nanoseconds(costs, findings.accounts.waiting());
    let workers = findings.worker_count(|role| role == Role::Worker);
    let unattributed = whole_costs[UNATTRIBUTED as usize];
    let mut causes = Causes { workers, unattributed, ..Causes::default() };
    for (item, &cost) in items.iter().zip(&whole_costs).skip(1).filter(|&(_, &cost)| cost > 0) {
        causes.delays.push(Delay {
            who: Who::new(catalog, item.location),
            path: names_on(catalog, item.location, item.path),
            cost,
        });
    }
    let is_outside = |item: &Item| {
        let info = &catalog[item.location];
        item.path == PathId::ROOT
            && info.kind == LocationKind::Thread
            && !catalog[info.process_location].has_untraced_time
    };
    let outside = items.iter().zip(runs).skip(1).filter(|(item, _)| is_outside(item));
    causes.time_outside_calls = outside.map(|(_, runs)| runs.time).sum::<f64>() as Nanos;
    causes.delays.sort_by_cached_key(|delay| (Reverse(delay.cost), delay.who.order(), delay.path.clone()));

    let mut ranked = Vec::new();
    let mut starts = Starts::default();
    for harmful in by_harm(catalog, items, &whole_costs, &costs.of_holding) {
        for (path, mut sums) in sum_by_cause(folding, findings, costs, runs, &harmful, unattributed, gil) {
            sums.is_start = starts.of(catalog, path).is_some();
            ranked.extend(cause(folding, findings, causes.workers, harmful.harm, path, sums));
        }
    }
    ranked.sort_by_cached_key(|(cause, _)| (Reverse(cause.cost), cause.path.clone()));
    let attributed = whole_costs.iter().skip(1).map(|&cost| u128::from(cost)).sum::<u128>();
    let named = ranked.iter().map(|(cause, _)| u128::from(cause.cost)).sum::<u128>();
    causes.other = attributed.saturating_sub(named).try_into().unwrap_or(Nanos::MAX);
    let removals;
    (causes.ranked, removals) = ranked.into_iter().unzip();
    (causes, removals)
}

/// By item. They add up to `whole` exactly.
fn in_whole_nanoseconds(costs: &Costs, whole: u128) -> Vec<Nanos> {
    let exact = costs.of_lateness.iter().zip(&costs.of_holding).map(|(late, holding)| fixed_point(late + holding));
    let mut rounded = apportion(exact, whole);
    // Floating point may have been off by more than rounding makes up for, on a run of centuries.
    let drift = whole as i128 - rounded.iter().map(|&cost| i128::from(cost)).sum::<i128>();
    if let Some(largest) = rounded.iter_mut().max() {
        *largest = (i128::from(*largest) + drift).clamp(0, Nanos::MAX.into()) as Nanos;
    }
    rounded
}

/// Where the workers are devices or whole processes, the only waits that hold anyone up are those of an idle device.
fn by_harm(catalog: &Catalog, items: &[Item], whole_costs: &[Nanos], of_holding: &[f64]) -> Vec<Harmful> {
    let cost_of = |harm: Option<Harm>, index: usize| {
        let item = &items[index];
        let is_of_threads = catalog.workers_at(item.location) == Workers::Threads;
        let is_latency = item.is_queue_overhead && item.path == PathId::ROOT;
        let holding = (of_holding[index].round() as Nanos).min(whole_costs[index]);
        match harm {
            _ if index == UNATTRIBUTED as usize || is_latency || is_of_threads != harm.is_none() => None,
            None => Some(whole_costs[index]),
            Some(Harm::IdleDevice) => Some(holding),
            Some(Harm::LateToCollective) => Some(whole_costs[index] - holding),
        }
    };
    let harms = [None, Some(Harm::LateToCollective), Some(Harm::IdleDevice)].into_iter();
    let all = harms.map(|harm| Harmful { harm, costs: (0..items.len()).map(|index| cost_of(harm, index)).collect() });
    all.filter(|harmful| harmful.costs.iter().any(|&cost| cost > Some(0))).collect()
}

fn sum_by_cause(
    folding: &Folding,
    findings: &Findings,
    costs: &Costs,
    runs: &[Runs],
    harmful: &Harmful,
    unattributed: Nanos,
    gil: &Gil,
) -> BTreeMap<PathId, Sums> {
    let catalog = folding.catalog;
    let is_whole = harmful.harm.is_none().then(|| whole_excess::paths(folding, &findings.items.all, runs, costs));
    // Ranks that feed devices are compared by their surplus, which is of single paths.
    let unit = is_whole.as_deref().map_or(Unit::Path, |is_whole| Unit::Function { is_whole });
    let items = findings.items.all.iter().zip(&harmful.costs).enumerate();
    let items = items.filter_map(|(index, (item, &cost))| Some((index, item, cost?)));
    let amounts = items.clone().map(|(_, item, cost)| (item.path, cost as f64));
    let whole = amounts.clone().map(|(_, cost)| cost).sum::<f64>() + unattributed as f64;
    let cause_of = folding.causes(amounts, whole, unit);
    let mut is_compared = findings.having(|role| findings.does_the_work(role) || harmful.harm.is_some());
    let mut has_real_part = PerLocation::default();
    for track in &findings.tracks {
        *has_real_part.of(track.location) =
            roles::has_real_part(track.times.useful, findings.window.end - findings.window.start);
    }
    let mut all = BTreeMap::<PathId, Sums>::new();
    for (index, item, cost) in items {
        let runs = runs.get(index).copied().unwrap_or_default();
        let is_compared = *is_compared.of(item.location);
        let runner = compared_as(catalog, harmful.harm, item.location);
        // A twin may share no more with a cause than a callee, such as `usleep`.
        let is_within =
            |cause: &PathId| catalog[*cause].state.is_some_and(|state| catalog.path_states(item.path).contains(&state));
        let of_twin = costs.twins.get(&item.path).and_then(|twin| cause_of[twin.index()]).filter(is_within);
        if let Some(cause) = of_twin.filter(|_| of_twin != cause_of[item.path.index()] && is_compared) {
            all.entry(cause).or_default().spent.entry(runner).or_default().add(&runs);
        }
        let Some(cause) = cause_of[item.path.index()] else { continue };
        let sums = all.entry(cause).or_default();
        sums.paths.insert(item.path);
        let add_cost = |sum: &mut Nanos| *sum = sum.saturating_add(cost);
        add_cost(&mut sums.cost);
        if harmful.harm != Some(Harm::LateToCollective) {
            sums.while_holding += costs.of_holding[index];
        }
        if catalog[item.path].state.is_some_and(|state| catalog[state].role.blocks) {
            add_cost(&mut sums.while_blocked);
        }
        if item.is_sleep && item.rested_since.is_some() {
            add_cost(&mut sums.of_sleeps);
            if !*has_real_part.of(item.location) {
                add_cost(&mut sums.of_pauses);
            }
        }
        if gil.binds(catalog, item) {
            add_cost(&mut sums.under_gil);
        }
        if item.is_queue_overhead {
            add_cost(&mut sums.while_communicating);
        }
        sums.of_idle_cores += costs.of_idle_cores.get(index).copied().unwrap_or(0.0);
        sums.samples += runs.samples;
        if cost > 0 || is_compared {
            sums.spent.entry(runner).or_default().add(&runs);
        }
        if cost > 0 {
            add_cost(sums.cost_by_thread.entry(item.location).or_default());
            add_cost(sums.cost_by_path.entry(item.path).or_default());
        }
    }
    for (path, evidence) in &costs.evidence {
        if let Some(sums) = cause_of[path.index()].and_then(|cause| all.get_mut(&cause)) {
            sums.excess.add(&evidence.excess);
            sums.while_alone += evidence.while_alone;
            if let Some((cost, site)) = evidence.site.filter(|&(_, site)| !Brevity::is_site(site)) {
                *sums.cost_by_site.entry(site).or_default() += cost;
            }
        }
    }
    all
}

fn compared_as(catalog: &Catalog, harm: Option<Harm>, location: Location) -> Location {
    if harm.is_some() { peer_of(catalog, location) } else { location }
}

/// The worst first. Where ranks are compared, each is there once, as its worst thread or queue.
fn culprits_of(catalog: &Catalog, harm: Option<Harm>, sums: &Sums) -> Vec<(Who, Nanos)> {
    let mut by_cost =
        Vec::from_iter(sums.cost_by_thread.iter().map(|(&thread, &cost)| (Who::new(catalog, thread), cost)));
    by_cost.sort_by_key(|(who, cost)| (Reverse(*cost), who.order()));
    let mut merged = BTreeMap::<Location, (Who, Nanos)>::new();
    for (who, cost) in by_cost {
        let (_, sum) = merged.entry(compared_as(catalog, harm, who.location)).or_insert((who, 0));
        *sum = sum.saturating_add(cost);
    }
    let mut culprits = Vec::from_iter(merged.into_values());
    culprits.sort_by_key(|(who, cost)| (Reverse(*cost), who.order()));
    let most = culprits.first().map_or(0, |&(_, cost)| cost);
    culprits.retain(|&(_, cost)| cost as f64 >= CULPRITS_SHARE * most as f64);
    culprits
}

fn cause(
    folding: &Folding,
    findings: &Findings,
    workers: u64,
    harm: Option<Harm>,
    path: PathId,
    sums: Sums,
) -> Option<(Cause, Removal)> {
    let catalog = folding.catalog;
    let culprits = culprits_of(catalog, harm, &sums);
    let spent_by = |who: &Who| sums.spent[&compared_as(catalog, harm, who.location)];
    let (worst, _) = culprits.first()?;
    let of_worst = spent_by(worst);
    let compared = match (harm, worst.thread) {
        (None, _) => workers,
        (Some(_), None) => findings.crews.len() as u64,
        (Some(_), Some(_)) => ranks_in(findings),
    };
    let mean_of_others = |amount: fn(&Spent) -> f64| {
        (sums.spent.values().map(amount).sum::<f64>() - amount(&of_worst)) / (compared.max(2) - 1) as f64
    };
    let usual_time = mean_of_others(|spent| spent.time);
    let late_ranks = culprits.iter().map(|(who, _)| who).filter(|_| harm == Some(Harm::LateToCollective));
    let delayed = Vec::from_iter(late_ranks.filter(|who| spent_by(who).time > DELAYED * usual_time));

    let delay = (!delayed.is_empty()).then(|| RankDelay {
        peers: delayed.iter().map(|who| peer_of(catalog, who.location)).collect(),
        time: delayed.iter().map(|who| spent_by(who).time - usual_time).sum(),
    });
    let late = if delayed.is_empty() { culprits.iter().map(|(who, _)| who).collect() } else { delayed };

    let Excess { time, variance, samples, .. } = sums.excess;
    let is_held = sums.while_holding >= sums.cost as f64 / 2.0;
    let main_site = sums.cost_by_site.iter().find(|&(_, &cost)| cost >= sums.cost as f64 / 2.0);
    let main_site = main_site.map(|(&site, _)| site).filter(|_| !is_held);
    let lines = &findings.activity.lines;
    let is_own_work = |state: &StateInfo| state.class == Class::Work && !state.role.is_runtime;
    let mut times_of_runners = Vec::from_iter(sums.spent.values().map(|spent| spent.time as Nanos));
    times_of_runners.sort_unstable_by_key(|&time| Reverse(time));
    let cause = Cause {
        harm,
        path: match harm {
            Some(_) if path == PathId::ROOT => CallPath::from_iter([OTHER_HOST_CODE]),
            _ => catalog[path].names.clone(),
        },
        source: own_source(catalog, path),
        hottest_line: lines.hottest(catalog, &sums.cost_by_path),
        needs_gil: sums.under_gil > sums.cost / 2,
        is_start: sums.is_start,
        is_communication: sums.while_communicating > sums.cost / 2,
        is_work: catalog[path].state.is_none_or(|state| is_own_work(&catalog[state])),
        is_named: !is_placeholder(catalog, path.index()),
        cost: sums.cost,
        gain: None,
        even_gain: None,
        gain_if_shared_anew: None,
        leaves_cores_idle: sums.of_idle_cores >= sums.cost as f64 / 2.0,
        is_idle: sums.of_sleeps > sums.cost / 2,
        is_pause: sums.of_pauses > sums.cost / 2,
        time: sums.spent.values().map(|spent| spent.time).sum::<f64>() as Nanos,
        times_of_runners,
        time_of_worst: of_worst.time as Nanos,
        mean_time_of_others: usual_time as Nanos,
        extra_samples: of_worst.samples - mean_of_others(|spent| spent.samples),
        holds_others_up: is_held,
        while_holding: (sums.while_holding.round() as Nanos).min(sums.cost),
        while_alone: (sums.while_alone.round() as Nanos).min(sums.cost),
        waited_in: main_site.map(|site| catalog[site].names.clone()),
        waited_at: main_site.and_then(|site| lines.hottest(catalog, &BTreeMap::from([(site, sums.cost)]))),
        largest_callees: callees::largest(folding, path, &sums.cost_by_path),
        course: None,
        samples: sums.samples,
        is_certain: is_held || time >= SIGNIFICANT * variance.sqrt(),
        excess_in_samples: (!is_held && sums.while_blocked < sums.cost / 2).then_some((time as Nanos, samples)),
        worst: None,
        late: late.into_iter().map(|who| Who::new(catalog, compared_as(catalog, harm, who.location))).collect(),
        is_delay: delay.is_some(),
        culprits,
    };
    Some((cause, Removal { paths: sums.paths, delay }))
}

fn ranks_in(findings: &Findings) -> u64 {
    BTreeSet::from_iter(findings.crews.iter().map(|crew| crew.who.process)).len() as u64
}
