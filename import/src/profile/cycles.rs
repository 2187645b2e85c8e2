//! A profiler may stop and start again, with a file for each cycle. The cycles of a process are joined, and the time between
//! them is left out, since it was not traced and would count as idleness.
//!
//! ```text
//! rank 0   [ cycle 1 ]              [ cycle 2 ]           [ cycle 1 ] [ cycle 2 ]
//! rank 1    [ cycle 1 ]            [ cycle 2  ]     ─►     [ cycle 1 ][ cycle 2  ]
//! ```
//!
//! A cycle moves by the same amount on all ranks, so that their collectives still meet.

use super::ranks::rank_in_name;
use super::{Process, Profiles, Role, TrackId, TrackKind, What};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io;
use tracemill_formats::shared::units;
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{Anomaly, Place};

/// A profiler may count its correlation ids anew in each cycle. They have no more bits than this.
const CORRELATION_BITS: u32 = 40;

fn start(process: &Process) -> i128 {
    process.wall_extent().map_or(0, |[start, _]| start)
}

fn end(process: &Process) -> i128 {
    process.wall_extent().map_or(0, |[_, end]| end)
}

/// For each process of the profiled job, its parts in order of time.
fn series_of(processes: &[Process], order: &[usize]) -> Vec<Vec<usize>> {
    let mut by_identity = BTreeMap::<_, Vec<usize>>::new();
    for &index in order {
        let Process { info, pid, .. } = &processes[index];
        if let Some(pid) = pid {
            by_identity
                .entry((&info.host, pid, info.rank.or_else(|| rank_in_name(&info.file))))
                .or_default()
                .push(index);
        }
    }
    let mut all = Vec::new();
    for mut parts in by_identity.into_values() {
        parts.sort_by_key(|&index| start(&processes[index]));
        if parts.windows(2).all(|pair| end(&processes[pair[0]]) <= start(&processes[pair[1]])) {
            all.push(parts);
        } else {
            // Processes in containers of their own may have one id.
            all.extend(parts.into_iter().map(|part| vec![part]));
        }
    }
    all
}

/// The number of each part's cycle. Only for a process that lacks some must the clocks be trusted.
fn cycle_numbers(processes: &[Process], parts: &[usize], fullest: &[usize]) -> Vec<usize> {
    let mut numbers = Vec::<usize>::new();
    for (position, &part) in parts.iter().enumerate() {
        let possible = numbers.last().map_or(0, |last| last + 1)..=fullest.len() - (parts.len() - position);
        let distance = |&cycle: &usize| (start(&processes[fullest[cycle]]) - start(&processes[part])).abs();
        numbers.push(possible.min_by_key(distance).unwrap_or(position));
    }
    numbers
}

impl Profiles {
    pub(super) fn join_cycles(&mut self, order: &mut Vec<usize>) -> io::Result<()> {
        let processes = &self.processes;
        let all = series_of(processes, order);
        let Some(fullest) = all.iter().max_by_key(|parts| parts.len()).filter(|parts| parts.len() > 1) else {
            return Ok(());
        };
        let numbers = Vec::from_iter(all.iter().map(|parts| cycle_numbers(processes, parts, fullest)));
        // By cycle, the earlier cycles that it follows on some rank, each with the time between.
        let mut gaps = vec![Vec::new(); fullest.len()];
        for (parts, numbers) in all.iter().zip(&numbers) {
            for (parts, numbers) in parts.windows(2).zip(numbers.windows(2)) {
                gaps[numbers[1]].push((numbers[0], start(&processes[parts[1]]) - end(&processes[parts[0]])));
            }
        }
        let mut shifts = Vec::<i128>::new();
        for gaps in gaps {
            shifts.push(gaps.into_iter().map(|(earlier, gap)| shifts[earlier] + gap).min().unwrap_or(0));
        }
        let left_out = units::time(shifts[fullest.len() - 1] as f64);
        let advice = format!(
            "A process has a file for each of several profiling cycles. They were joined, and the {left_out} between them is left out, so later times are too early. To read one cycle, name its files."
        );
        let file = &processes[fullest[1]].info.file;
        self.anomalies.record(
            Anomaly { kind: "joined_cycles", advice: &advice },
            fullest.len() as u64,
            file,
            Place::WholeFile,
        );

        for (parts, numbers) in all.iter().zip(numbers) {
            for (&part, number) in parts.iter().zip(numbers) {
                let base = &mut self.processes[part].base;
                *base = (i128::from(*base) - shifts[number]).max(i64::MIN.into()) as i64;
            }
            if parts.len() > 1 {
                // The later cycles join its events in the run's own store.
                let mut events = self.take_events(parts[0])?;
                while let Some(event) = events.pop()? {
                    self.store(event);
                }
            }
            for (&later, cycle) in parts[1..].iter().zip(1..) {
                self.append(parts[0], later, cycle)?;
            }
        }
        order.retain(|&index| self.processes[index].extent.is_some());
        Ok(())
    }

    /// Gives the tracks of one process to another. Returns those that are the same as one of the other's.
    fn adopt_tracks(&mut self, first: usize, later: usize) -> FxHashMap<TrackId, TrackId> {
        let key = |profiles: &Self, id: TrackId| {
            let track = &profiles.tracks[id.0 as usize];
            match track.kind {
                TrackKind::Queue { device } => {
                    let device = device.map(|device| profiles.tracks[device.0 as usize].label.clone());
                    (TrackKind::Queue { device: None }, device, track.label.clone())
                }
                kind => (kind, None, track.label.clone()),
            }
        };
        let known = FxHashMap::from_iter(self.processes[first].tracks.iter().map(|&id| (key(self, id), id)));
        let tracks = std::mem::take(&mut self.processes[later].tracks);
        let same = FxHashMap::from_iter(tracks.iter().filter_map(|&id| Some((id, *known.get(&key(self, id))?))));
        for id in tracks.into_iter().filter(|id| !same.contains_key(id)) {
            self.processes[first].tracks.push(id);
            let track = self.track(id);
            track.process = first;
            if let TrackKind::Queue { device: Some(device) } = &mut track.kind {
                *device = same.get(device).copied().unwrap_or(*device);
            }
        }
        same
    }

    fn append(&mut self, first: usize, later: usize, cycle: u64) -> io::Result<()> {
        let mut events = self.take_events(later)?;
        let same = self.adopt_tracks(first, later);
        let adopted = |track: TrackId| same.get(&track).copied().unwrap_or(track);
        let later = std::mem::take(&mut self.processes[later]);
        let own = &mut self.processes[first];
        let difference = i128::from(later.base) - i128::from(own.base);
        let moved = |time: i64| (i128::from(time) + difference).clamp((-LATEST_TIME).into(), LATEST_TIME.into()) as i64;
        let (collectives, transfers) = (own.collectives.len() as u32, own.transfers.len() as u32);
        for mut part in later.collectives {
            (part.track, part.launched) = (adopted(part.track), part.launched.map(moved));
            own.collectives.push(part);
        }
        for mut transfer in later.transfers {
            transfer.track = adopted(transfer.track);
            own.transfers.push(transfer);
        }
        own.communicators.extend(later.communicators);
        // An offset would be in another file than the one that messages name.
        own.has_offsets = false;
        while let Some(mut event) = events.pop()? {
            (event.track, event.time, event.end) = (adopted(event.track), moved(event.time), moved(event.end));
            if let Some(position) = event.what.collective_mut() {
                *position += collectives;
            }
            for id in event.what.correlations_mut().into_iter().flatten() {
                *id = id.wrapping_add(cycle << CORRELATION_BITS);
            }
            match &mut event.what {
                What::Slice(Role::Posts(position) | Role::Completes(position)) => *position += transfers,
                What::QueueWait { other, .. } | What::HandedWork { by: other } => *other = adopted(*other),
                _ => {}
            }
            self.store(event);
        }
        Ok(())
    }
}
