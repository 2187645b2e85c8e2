//! Charges the waiting in each collective to those who came late, and to what made them late.

use super::lag::{self, Lag};
use super::paths::{Costs, Episode, Node, Profile, keep_worst};
use super::process::{Arrival, Process};
use std::collections::BTreeMap;
use std::ops::Range;
use tracemill_model::{Anomalies, Anomaly, Place};
use tracemill_sdk::{Location, Nanos};

const CONTRADICTED: Anomaly = Anomaly {
    kind: "uncounted_collective",
    advice: "A member ends its part of a collective before another starts, or a part is missing, so the waiting in it is not counted. The clocks disagree, or drift apart.",
};
/// By how much repaired clocks may still be off.
const SLACK: Nanos = 100_000;
const MOST_OPEN: usize = 1 << 14;

type Member = (Location, Arrival);
type Processes = BTreeMap<Location, Process>;

#[derive(Default)]
pub struct Meetings {
    open: BTreeMap<u64, Vec<Member>>,
    uncounted: u64,
    pub count: u64,
    pub costs: Costs,
}

impl Meetings {
    pub fn arrive(&mut self, process: Location, arrival: Arrival, processes: &mut Processes, window: &Range<Nanos>) {
        let part = arrival.part;
        let now = arrival.time.start;
        let mut members = self.open.remove(&part.instance).unwrap_or_default();
        members.push((process, arrival));
        if members.len() < part.members as usize {
            self.open.insert(part.instance, members);
            if self.open.len() > MOST_OPEN {
                self.open.pop_first();
                self.uncounted += 1;
            }
        } else if members.iter().any(|(_, own)| own.time.end.saturating_add(SLACK) < now) {
            self.uncounted += 1;
        } else if members.len() > 1 {
            self.update_lags(&members, processes);
            if window.contains(&now) {
                self.charge(&members, processes, window.start);
            }
        }
    }

    pub fn count_repairs(&self, anomalies: &mut Anomalies) {
        anomalies.record(CONTRADICTED, self.uncounted + self.open.len() as u64, "the run", Place::WholeFile);
    }

    fn update_lags(&mut self, members: &[Member], processes: &mut Processes) {
        let compare = |stretch: fn(&Arrival) -> Option<&lag::Stretch>| {
            let stretches: Option<Vec<_>> = members.iter().map(|(_, arrival)| stretch(arrival)).collect();
            lag::compare(&stretches.unwrap_or_default()).into_iter()
        };
        let mut of_hosts = compare(|arrival| arrival.host.as_ref());
        let mut of_devices = compare(|arrival| arrival.device.as_ref());
        for (location, _) in members {
            let process = processes.entry(*location).or_default();
            let of_host = of_hosts.next();
            let mut of_device = of_devices.next();
            of_host.iter().for_each(|comparison| process.host_lag.update(comparison));
            if let Some(comparison) = &mut of_device {
                trace_late_launches(&mut comparison.loss, &process.host_lag);
                process.device_lag.update(comparison);
            }
            for (&node, time) in of_device.or(of_host).iter().flat_map(|comparison| &comparison.loss) {
                self.costs.entry((node, *location)).or_default().excess += time;
            }
        }
    }

    /// The members are in order of arrival. Each instant of a waiter is shared equally among those yet to come.
    fn charge(&mut self, members: &[Member], processes: &mut Processes, window_start: Nanos) {
        self.count += 1;
        let times = Vec::from_iter(members.iter().map(|(_, arrival)| arrival.time.start.max(window_start)));
        let last = members.len() - 1;
        let mut direct = 0.0;
        let mut earlier_times = 0.0;
        let mut causes = Vec::new();
        for (waiters, (location, arrival)) in members.iter().enumerate() {
            let time = times[waiters];
            let previous = times[waiters.saturating_sub(1)];
            direct += (time - previous) as f64 * waiters as f64 / (members.len() - waiters) as f64;
            let process = processes.entry(*location).or_default();
            let waits = &mut process.waits;
            waits.collectives += 1;
            waits.wait = waits.wait.saturating_add(times[last] - time);
            waits.direct += direct;
            waits.last += u64::from(waiters == last);
            if let Some(step) = arrival.step {
                let sum = process.steps[step].wait.get_or_insert(0);
                *sum = sum.saturating_add(times[last] - time);
            }

            let lateness = (time - times[0]) as f64 - earlier_times / waiters.max(1) as f64;
            earlier_times += (time - times[0]) as f64;
            let lag = match arrival {
                Arrival { device: Some(_), .. } => &process.device_lag,
                Arrival { host: Some(_), .. } => &process.host_lag,
                _ => &Lag::default(),
            };
            // It may be later than its lag explains, as when another group has held it up.
            let share = |part: f64| part / lag.time.max(lateness);
            for (&node, &part) in &lag.parts {
                let cost = direct * share(part);
                let sum = self.costs.entry((node, *location)).or_default();
                sum.cost += cost;
                let waiter = members[0].1.location;
                let episode = Episode { cost, launcher: arrival.launcher, waiter, start: times[0], end: time };
                keep_worst(&mut sum.worst, (cost > 0.0).then_some(episode));
            }
            causes.push(Profile::from_iter(lag.parts.iter().map(|(&node, &part)| (node, lateness * share(part)))));
        }
        self.add_gains(members[last].0, &times, &causes);
    }

    /// Without what made the last member late, the collective would start when the next one comes.
    fn add_gains(&mut self, process: Location, times: &[Nanos], causes: &[Profile]) {
        let last = times.len() - 1;
        let delay =
            |own: &Profile| own.iter().filter(|part| causes[last].contains_key(part.0)).map(|part| part.1).sum::<f64>();
        let headroom = times.iter().zip(causes).map(|(time, own)| (times[last] - time) as f64 + delay(own));
        let share = headroom.fold(f64::INFINITY, f64::min) / delay(&causes[last]).max(1.0);
        for (&node, part) in &causes[last] {
            self.costs.entry((node, process)).or_default().gain += part * share;
        }
    }
}

/// Puts what a device lost by late launches down to what its host has lost. Any of that would have made up for as much
/// of the lateness, so a lag that the trace does not explain only gets the rest.
fn trace_late_launches(loss: &mut Profile, host: &Lag) {
    let Some(late) = loss.remove(&Node::LATE_LAUNCH) else { return };
    let explained: f64 = host.parts.values().sum();
    let share = late / explained.max(late).max(1.0);
    host.parts.iter().for_each(|(node, part)| *loss.entry(*node).or_default() += part * share);
    loss.insert(Node::LATE_LAUNCH, (late - explained).max(0.0));
}
