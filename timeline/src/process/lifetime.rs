//! The tree of locations: when each is added, begins and ends.

use super::{naming, samples};
use crate::context::{Context, Track};
use tracemill_model::{Kind, LocationInfo, Workers, limits};
use tracemill_sdk::{At, Location, LocationKind, Name, Nanos};

/// Deeper trees only come from damage, and writers need a type for each level.
const TREE_DEPTH: usize = 64;

pub fn add_processes(context: &mut Context) {
    for (member, index) in context.locations.members.iter().zip(0..) {
        let process = add(context, Track::new(Location(index), 0, 0), None, LocationKind::Process);
        let info = &mut context.declared.catalog.locations[process.index()];
        info.number = member.number;
        info.workers = member.info.workers;
        info.is_rank = member.info.rank.is_some();
        info.is_recording = member.info.origin.run != 0 || member.info.identity.id != 0;
        info.cores = member.info.identity.cores;
        info.cores_of_machine = member.info.identity.cores_of_machine;
        info.host = member.info.origin.host;
        info.has_untraced_time = member.info.has_untraced_time;
        naming::set_label(context, process, &member.info.label);
    }
}

pub fn add_location(context: &mut Context, parent: Location, kind: LocationKind, label: &str, tid: u64) -> Location {
    if !(context.knows_location(parent)
        && context.diagnostics.within_limit(context.locations.count(), limits::LOCATIONS, "locations")
        && context.diagnostics.within_limit(context.locations[parent].depth, TREE_DEPTH, "levels of locations"))
    {
        return Location(0);
    }
    let kind = if kind == LocationKind::Process { LocationKind::Thread } else { kind };
    let above = &context.locations[parent];
    let mut track = Track::new(above.process(), above.depth + 1, tid);
    track.end = above.end;
    let location = add(context, track, Some(parent), kind);
    context.locations[parent].children.push(location);
    naming::set_label(context, location, label);
    location
}

fn add(context: &mut Context, track: Track, parent: Option<Location>, kind: LocationKind) -> Location {
    let empty = context.declared.text(Name(0));
    context.declared.catalog.locations.push(LocationInfo {
        kind,
        parent,
        process_location: track.process(),
        process: context.locations.members[track.process().index()].number,
        number: 0,
        name: empty.clone(),
        label: empty.clone(),
        announced_name: empty.clone(),
        announced_label: empty,
        creator: None,
        workers: Workers::Threads,
        is_rank: false,
        is_recording: false,
        cores: 0,
        cores_of_machine: 0,
        host: 0,
        has_untraced_time: false,
    });
    context.locations.add(track)
}

/// Begins a location, and those above it, unless it has begun. Returns when it began.
pub fn begin(context: &mut Context, location: Location, time: Nanos) -> Nanos {
    if let Some(began) = context.locations[location].begin {
        return began;
    }
    let LocationInfo { kind, parent, .. } = context.declared.catalog[location];
    let floor = parent.map_or(0, |parent| begin(context, parent, time)).max(context.stream.settled());
    let began = match kind {
        LocationKind::Process => {
            let first_event = context.locations.member_of(location).info.first_time;
            time.min(context.locations.time_on(location, first_event)).max(floor)
        }
        LocationKind::Thread => time.max(floor),
        // Commands are reported out of order, so the first one seen may not be the earliest.
        _ => floor,
    };
    let track = &mut context.locations[location];
    track.alive = true;
    track.begin = Some(began);
    track.latest = began;
    track.checkpoints_before_begin = context.stream.checkpoints();
    if kind != LocationKind::Process {
        naming::number(context, location);
    }
    context.stream.emit(began, location, || Kind::Begin);
    if kind == LocationKind::Thread && context.declared.catalog[context.locations.process_of(location)].is_recording {
        samples::may_block_from(context, At { location, time: began });
    }
    began
}

pub fn end(context: &mut Context, location: Location, time: Nanos) {
    let time = time.max(context.stream.settled());
    samples::cannot_block(context, location);
    let track = &mut context.locations[location];
    track.end = Some(time);
    track.stack = Vec::new();
    track.teams = Vec::new();
    context.stream.holds.release(track.possible_wait.take());
    if std::mem::take(&mut track.alive) {
        context.stream.emit_end(time, location);
        if let Some(parent) = context.declared.catalog[location].parent {
            let parent = &mut context.locations[parent];
            parent.latest = parent.latest.max(time);
        }
    }
}
