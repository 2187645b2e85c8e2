//! The tables `timers` and `counter_totals`. The tree is the declared one, not the one that ran.

use super::{Contexts, Meter, Shown, Timers};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tracemill_sdk::*;

/// A meter summed over the processes.
struct Sum<'a> {
    context: &'a str,
    first: &'a Meter,
    count: u64,
    total: Nanos,
    slowest: Nanos,
    value: i64,
}

/// By name, then context.
type Sums<'a> = BTreeMap<(&'a str, &'a str), Sum<'a>>;

pub fn add_tables(timers: &Timers, timeline: &mut dyn Timeline) {
    let scope = timeline.setting("context").map(|name| scope(timers, &name, timeline));
    let mut timer_sums = Sums::new();
    let mut counter_sums = Sums::new();
    for (_, process) in timers.processes.iter() {
        for meter in process.meters.iter().filter(|meter| meter.used) {
            let context = process.contexts.name(meter.context);
            if scope.as_ref().is_some_and(|scope| !scope.contains(context)) {
                continue;
            }
            let sums = if matches!(meter.shown, Shown::Span(_)) { &mut timer_sums } else { &mut counter_sums };
            let empty = Sum { context, first: meter, count: 0, total: 0, slowest: 0, value: 0 };
            let sum = sums.entry((&meter.name, context)).or_insert(empty);
            sum.count += meter.count;
            sum.slowest = sum.slowest.max(meter.slowest);
            sum.total = sum.total.saturating_add(meter.total);
            sum.value = sum.value.saturating_add(meter.value);
        }
    }
    timeline.table(timer_table(timer_sums.into_values().collect(), timers.title.as_deref().unwrap_or("Timers")));

    let mut counters = Table::new("counter_totals", "Counter totals", &["counter", "context", "total", "description"]);
    let cells = |sum: Sum| row![&*sum.first.name, sum.context, sum.value, unless_empty(&sum.first.description)];
    counters.rows = counter_sums.into_values().map(cells).collect();
    timeline.table(counters.largest_first("total").in_summary());
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn scope(timers: &Timers, name: &str, timeline: &mut dyn Timeline) -> BTreeSet<String> {
    let mut contexts = Contexts::default();
    timers.processes.iter().for_each(|(_, process)| contexts.absorb(&process.contexts));
    if contexts.find(name).is_none() {
        let known = contexts.names().take(20).collect::<Vec<_>>().join(", ");
        let advice = format!(
            "--context {name}: the run has no such context. It has: {}.",
            unless_empty(&known).unwrap_or("none")
        );
        timeline.anomaly("unknown_context", &advice);
    }
    contexts.scope(name).into_iter().map(|context| contexts.name(context).into()).collect()
}

/// `timers` is in order of name and context.
fn timer_table(timers: Vec<Sum>, title: &str) -> Table {
    let mut notes = vec![Vec::new(); timers.len()];
    let mut parents: Vec<_> = timers.iter().map(|timer| parent_of(timer, &timers)).collect();
    for (index, timer) in timers.iter().enumerate() {
        if parents[index].is_none() && !timer.first.parent.is_empty() {
            notes[index].push(format!("parent {} is missing", timer.first.parent));
        }
    }
    for root in break_cycles(&mut parents) {
        notes[root].push("its parents form a cycle".into());
    }

    // The last list holds the roots. Each is in reverse order, to be used as a stack.
    let mut children = vec![Vec::new(); timers.len() + 1];
    for (timer, parent) in parents.iter().enumerate() {
        children[parent.unwrap_or(timers.len())].push(timer);
    }
    children.iter_mut().for_each(|siblings| siblings.sort_by_key(|&timer| (timers[timer].total, Reverse(timer))));

    let columns = [
        "timer",
        "parent",
        "context",
        "count",
        "total_ns",
        "self_ns",
        "max_ns",
        "share",
        "description",
        "note",
        "depth",
    ];
    let mut table =
        Table::new("timers", title, &columns).largest_first("total_ns").tree("depth").bar("share").in_summary();
    let mut pending: Vec<_> = children[timers.len()].iter().map(|&root| (root, 0u64, timers[root].total)).collect();
    while let Some((index, depth, root_total)) = pending.pop() {
        let Sum { context, first, count, total, slowest, .. } = timers[index];
        let in_children: i128 = children[index].iter().map(|&child| i128::from(timers[child].total)).sum();
        let own = (i128::from(total) - in_children).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        if own < 0 {
            notes[index].push("its children ran longer".into());
        }
        let share = if root_total == 0 { 0.0 } else { total as f64 / root_total as f64 };
        let note = notes[index].join("; ");
        let [parent, description, note] = [&first.parent, &first.description, &note].map(|text| unless_empty(text));
        table.rows.push(row![
            &*first.name,
            parent,
            context,
            count,
            total,
            own,
            slowest,
            share,
            description,
            note,
            depth
        ]);
        pending.extend(children[index].iter().map(|&child| (child, depth + 1, root_total)));
    }
    table
}

/// The timer of the parent's name in the child's own context, or else in the least one.
fn parent_of(child: &Sum, timers: &[Sum]) -> Option<usize> {
    let name = unless_empty(&child.first.parent)?;
    let position =
        |context: &str| timers.binary_search_by(|timer| (&*timer.first.name, timer.context).cmp(&(name, context)));
    let index = position(child.context).or_else(|_| position("")).unwrap_or_else(|next| next);
    timers.get(index).filter(|timer| timer.first.name == name).map(|_| index)
}

/// Makes the least timer of each cycle a root, and gives those.
fn break_cycles(parents: &mut [Option<usize>]) -> Vec<usize> {
    let mut reached_from = vec![None; parents.len()];
    let mut roots = Vec::new();
    for start in 0..parents.len() {
        let mut next = Some(start);
        while let Some(timer) = next.filter(|&timer| reached_from[timer].is_none()) {
            reached_from[timer] = Some(start);
            next = parents[timer];
        }
        if let Some(entry) = next.filter(|&timer| reached_from[timer] == Some(start)) {
            let cycle = std::iter::successors(Some(entry), |&timer| parents[timer].filter(|&parent| parent != entry));
            let least = cycle.min().unwrap_or(entry);
            parents[least] = None;
            roots.push(least);
        }
    }
    roots
}
