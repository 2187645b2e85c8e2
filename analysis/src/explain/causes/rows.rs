//! Gathers the costs of the items into the rows of `causes` and `delays`.

use super::costs::{Costs, SIGNIFICANT};
use super::excess::{Excess, Role};
use super::folding::{fold, is_own_work, is_placeholder};
use crate::explain::Findings;
use crate::explain::blame::{apportion, source_of};
use crate::explain::items::UNATTRIBUTED;
use crate::explain::result::{Cause, Causes, Delay, Who};
use crate::explain::sets::fixed_point;
use crate::names::is_blocking;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Location, Nanos, PerLocation};

/// A thread is among a cause's culprits if it has this share of the worst one's cost.
const CULPRITS_SHARE: f64 = 0.05;
/// A thread is a worker if it has this share of the median thread's useful time.
const WORKERS_SHARE: f64 = 0.05;

/// What one thread spent in a cause.
#[derive(Clone, Copy, Default)]
struct Spent {
    time: f64,
    samples: f64,
}

impl Spent {
    fn add(&mut self, role: &Role) {
        self.time += role.time;
        self.samples += role.samples as f64;
    }
}

/// What is summed for one cause.
#[derive(Default)]
struct Sums {
    cost: Nanos,
    while_holding: f64,
    while_blocked: Nanos,
    samples: u64,
    excess: Excess,
    cost_by_site: BTreeMap<PathId, f64>,
    cost_by_thread: BTreeMap<Location, Nanos>,
    spent_by_thread: BTreeMap<Location, Spent>,
    cost_by_callee: BTreeMap<PathId, Nanos>,
}

/// The causes come with their paths, and with no gains yet.
pub fn gather(
    catalog: &Catalog,
    findings: &Findings,
    costs: &Costs,
    roles: &[Role],
    idle: Nanos,
) -> (Causes, Vec<PathId>) {
    let items = &findings.items.all;
    let waiting: u128 = findings.accounts.all.iter().map(|account| u128::from(account.waited())).sum();
    let costly = waiting.saturating_sub(idle.into());
    let exact = Vec::from_iter(costs.of_lateness.iter().zip(&costs.of_holding).map(|(late, holding)| late + holding));
    let mut whole_costs = apportion(exact.iter().map(|&cost| fixed_point(cost)), costly);
    // Floating point may have been off by more than rounding makes up for, on a run of centuries.
    let drift = costly as i128 - whole_costs.iter().map(|&cost| i128::from(cost)).sum::<i128>();
    if let Some(largest) = whole_costs.iter_mut().max() {
        *largest = (i128::from(*largest) + drift).clamp(0, Nanos::MAX.into()) as Nanos;
    }

    let attributed = || items.iter().zip(&whole_costs).skip(1);
    let cause_of = fold(catalog, attributed().map(|(item, &cost)| (item.path, cost as f64)), costly as f64);
    let mut counts = findings.counted();
    let mut sums = BTreeMap::<PathId, Sums>::new();
    let workers = count_workers(findings);
    let mut causes = Causes { idle, workers, unattributed: whole_costs[UNATTRIBUTED as usize], ..Causes::default() };
    for (index, (item, &cost)) in (1..).zip(attributed()) {
        if cost > 0 {
            causes.delays.push(Delay {
                who: Who::new(catalog, item.location),
                path: catalog[item.path].names.clone(),
                cost,
            });
        }
        let role = roles.get(index).copied().unwrap_or_default();
        // A twin may share no more with a cause than a callee, such as `usleep`.
        let runs =
            |cause: &PathId| catalog[*cause].state.is_some_and(|state| catalog.path_states(item.path).contains(&state));
        let of_twin = costs.twins.get(&item.path).and_then(|twin| cause_of[twin.index()]).filter(runs);
        if let Some(cause) = of_twin.filter(|_| of_twin != cause_of[item.path.index()] && *counts.of(item.location)) {
            sums.entry(cause).or_default().spent_by_thread.entry(item.location).or_default().add(&role);
        }
        let Some(cause) = cause_of[item.path.index()] else {
            causes.other = causes.other.saturating_add(cost);
            continue;
        };
        let sums = sums.entry(cause).or_default();
        sums.cost = sums.cost.saturating_add(cost);
        sums.while_holding += costs.of_holding[index];
        if catalog[item.path].state.is_some_and(|state| is_blocking(&catalog[state].name)) {
            sums.while_blocked = sums.while_blocked.saturating_add(cost);
        }
        sums.samples += role.samples;
        if cost > 0 || *counts.of(item.location) {
            sums.spent_by_thread.entry(item.location).or_default().add(&role);
        }
        if cost > 0 {
            let add_cost = |sum: &mut Nanos| *sum = sum.saturating_add(cost);
            add_cost(sums.cost_by_thread.entry(item.location).or_default());
            let mut outwards = std::iter::successors(Some(item.path), |&path| Some(catalog[path].parent));
            let callee = (item.path != cause).then(|| outwards.find(|&path| catalog[path].parent == cause));
            callee.flatten().into_iter().for_each(|callee| add_cost(sums.cost_by_callee.entry(callee).or_default()));
        }
    }
    for (path, evidence) in &costs.evidence {
        if let Some(sums) = cause_of[path.index()].and_then(|cause| sums.get_mut(&cause)) {
            sums.excess.add(&evidence.excess);
            evidence.site.into_iter().for_each(|(cost, site)| *sums.cost_by_site.entry(site).or_default() += cost);
        }
    }
    causes.delays.sort_by_cached_key(|delay| (Reverse(delay.cost), delay.who.order(), delay.path.clone()));
    let mut ranked =
        Vec::from_iter(sums.into_iter().filter_map(|(path, sums)| Some((cause(catalog, workers, path, sums)?, path))));
    ranked.sort_by_cached_key(|(cause, _)| (Reverse(cause.cost), cause.path.clone()));
    let paths;
    (causes.ranked, paths) = ranked.into_iter().unzip();
    (causes, paths)
}

fn count_workers(findings: &Findings) -> u64 {
    let mut useful = PerLocation::<Nanos>::default();
    findings.accounts.owned().for_each(|(location, _, account)| *useful.of(location) += account.useful);
    let mut times = Vec::from_iter(findings.threads.iter().map(|thread| *useful.of(thread.0) as f64));
    times.sort_by(f64::total_cmp);
    times.iter().filter(|&&time| time >= WORKERS_SHARE * times[(times.len() - 1) / 2]).count() as u64
}

fn cause(catalog: &Catalog, workers: u64, path: PathId, sums: Sums) -> Option<Cause> {
    let mut culprits =
        Vec::from_iter(sums.cost_by_thread.iter().map(|(&thread, &cost)| (Who::new(catalog, thread), cost)));
    culprits.sort_by_key(|(who, cost)| (Reverse(*cost), who.order()));
    let (worst, most) = culprits.first().map(|(who, cost)| (who.location, *cost))?;
    culprits.retain(|culprit| culprit.1 as f64 >= CULPRITS_SHARE * most as f64);
    let of_worst = sums.spent_by_thread[&worst];
    let mean_of_others = |amount: fn(&Spent) -> f64| {
        (sums.spent_by_thread.values().map(amount).sum::<f64>() - amount(&of_worst)) / (workers.max(2) - 1) as f64
    };
    let callee = sums.cost_by_callee.iter().max_by_key(|callee| callee.1);
    let Excess { time, variance, samples } = sums.excess;
    let is_held = sums.while_holding >= sums.cost as f64 / 2.0;
    let main_site = sums.cost_by_site.iter().find(|site| *site.1 >= sums.cost as f64 / 2.0);
    Some(Cause {
        path: catalog[path].names.clone(),
        source: source_of(catalog, path),
        is_work: catalog[path].state.is_none_or(|state| is_own_work(&catalog[state])),
        is_named: !is_placeholder(catalog, path.index()),
        cost: sums.cost,
        gain: None,
        culprits,
        time_of_worst: of_worst.time as Nanos,
        mean_time_of_others: mean_of_others(|spent| spent.time) as Nanos,
        extra_samples: of_worst.samples - mean_of_others(|spent| spent.samples),
        holds_others_up: is_held,
        while_holding: (sums.while_holding.round() as Nanos).min(sums.cost),
        waited_in: main_site.filter(|_| !is_held).map(|(&site, _)| catalog[site].names.clone()),
        largest_callee: callee.map(|(&callee, &cost)| (catalog[callee].names.clone(), cost)),
        samples: sums.samples,
        is_certain: is_held || time >= SIGNIFICANT * variance.sqrt(),
        excess_in_samples: (!is_held && sums.while_blocked < sums.cost / 2).then_some((time as Nanos, samples)),
        worst: None,
    })
}
