//! How long the run, each device and each queue had a command running.

use crate::Options;
use crate::tally::share;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tracemill_model::*;
use tracemill_sdk::*;

/// A time, and how long a stopwatch had run by then.
#[derive(Clone, Copy, Default)]
struct Moment {
    time: Nanos,
    watched: Nanos,
}

#[derive(Default)]
struct Scope {
    commands: u64,
    running: u64,
    busy_since: Moment,
    total: Nanos,
    effective: Nanos,
    effective_while_watched: Nanos,
}

impl Scope {
    fn start(&mut self, now: Moment, length: Nanos) {
        if self.running == 0 {
            self.busy_since = now;
        }
        self.commands += 1;
        self.running += 1;
        self.total = self.total.saturating_add(length);
    }

    fn end(&mut self, now: Moment) {
        self.running -= 1;
        if self.running == 0 {
            self.effective += now.time - self.busy_since.time;
            self.effective_while_watched += now.watched - self.busy_since.watched;
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Life {
    begin: Nanos,
    end: Nanos,
    /// Its commands were seen from the host, which an imported table's were not.
    known: bool,
}

#[derive(Default)]
pub struct DeviceTime {
    filter: CommandFilter,
    run: Scope,
    /// By location.
    scopes: Vec<Scope>,
    lives: Vec<Life>,
    ends: BinaryHeap<Reverse<(Nanos, Location)>>,
    stopwatches_running: u64,
    /// When one last started or stopped.
    stopwatch_changed: Option<Moment>,
}

impl DeviceTime {
    pub fn new(options: &Options) -> Self {
        Self { filter: options.commands.clone(), ..Self::default() }
    }

    fn moment(&self, time: Nanos) -> Moment {
        let changed = self.stopwatch_changed.unwrap_or_default();
        let since = if self.stopwatches_running > 0 { time.saturating_sub(changed.time) } else { 0 };
        Moment { time, watched: changed.watched + since }
    }

    fn each_scope(&mut self, catalog: &Catalog, queue: Location, mut change: impl FnMut(&mut Scope)) {
        change(&mut self.run);
        let device = catalog[queue].parent.filter(|&parent| catalog[parent].kind == LocationKind::Device);
        for location in [queue].into_iter().chain(device) {
            change(slot(&mut self.scopes, location.index()));
        }
    }

    fn end_until(&mut self, catalog: &Catalog, time: Nanos) {
        while let Some(&Reverse((end, queue))) = self.ends.peek().filter(|next| next.0.0 <= time) {
            self.ends.pop();
            let now = self.moment(end);
            self.each_scope(catalog, queue, |scope| scope.end(now));
        }
    }

    /// `watched` is the time on the stopwatch, if one was used.
    fn cells(scope: &Scope, watched: Option<Nanos>, lifetime: Option<Nanos>) -> Vec<Value> {
        let elapsed = watched.or(lifetime);
        let busy = watched.map_or(scope.effective, |_| scope.effective_while_watched);
        let device_share = elapsed.map(|elapsed| share(busy, elapsed).min(1.0));
        let saved = scope.total.saturating_sub(scope.effective);
        row![
            scope.commands,
            scope.total,
            scope.effective,
            saved,
            elapsed,
            device_share,
            device_share.map(|share| 1.0 - share)
        ]
    }
}

impl Analysis for DeviceTime {
    fn topics(&self) -> Topics {
        Topics::DEVICES.and(Topics::LIVES)
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            let Record { time, location, .. } = *record;
            if let Some(command) = self.filter.command(catalog, record) {
                self.end_until(catalog, time);
                let now = self.moment(time);
                self.each_scope(catalog, location, |scope| scope.start(now, command.end - time));
                self.ends.push(Reverse((command.end, location)));
                slot(&mut self.lives, catalog[location].process_location.index()).known |= command.kind.is_some();
            }
            match record.kind {
                Kind::Stopwatch { running } => {
                    self.end_until(catalog, time);
                    self.stopwatch_changed = Some(self.moment(time));
                    self.stopwatches_running =
                        self.stopwatches_running.saturating_add_signed(if running { 1 } else { -1 });
                }
                Kind::Begin if catalog[location].parent.is_none() => {
                    slot(&mut self.lives, location.index()).begin = time
                }
                Kind::End if catalog[location].parent.is_none() => slot(&mut self.lives, location.index()).end = time,
                _ => {}
            }
        }
    }

    fn tables(mut self: Box<Self>, catalog: &Catalog, summary: &mut Summary) -> Vec<Table> {
        self.end_until(catalog, Nanos::MAX);
        let columns = [
            "scope",
            "kind",
            "process",
            "count",
            "total_ns",
            "effective_ns",
            "saved_ns",
            "elapsed_ns",
            "device_share",
            "host_share",
        ];
        let mut table = Table::new("device_time", "Device time", &columns).in_summary();
        if self.run.commands == 0 {
            return vec![table];
        }
        let watched = self.stopwatch_changed.map(|_| self.moment(summary.end).watched);
        let length = |lives: &[Life]| {
            let known = || lives.iter().filter(|life| life.known);
            Some(known().map(|life| life.end).max()?.saturating_sub(known().map(|life| life.begin).min()?))
        };
        table
            .rows
            .push([row!["run", "run", Value::Null], Self::cells(&self.run, watched, length(&self.lives))].concat());
        let mut scopes: Vec<_> =
            catalog.locations.iter().zip(&self.scopes).filter(|(_, scope)| scope.commands > 0).collect();
        scopes.sort_by_key(|(info, _)| (info.kind, info.process, info.number));
        for (info, scope) in scopes {
            let kind = if info.kind == LocationKind::Device { "device" } else { "queue" };
            let lifetime = length(std::slice::from_ref(&self.lives[info.process_location.index()]));
            table
                .rows
                .push([row![info.short_name(), kind, info.process], Self::cells(scope, watched, lifetime)].concat());
        }
        vec![table]
    }
}
