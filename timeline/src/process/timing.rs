//! Checks the places and times that modules give, and puts them on the timeline's clock.

use super::lifetime;
use crate::context::Context;
use tracemill_model::Anomaly;
use tracemill_sdk::{At, Location, Nanos};

pub const TIME_BACKWARDS: Anomaly = Anomaly {
    kind: "time_backwards",
    advice: "Something is dated before what it follows, and was moved forward to that time. Durations near it are too short.",
};
const AFTER_END: Anomaly = Anomaly {
    kind: "event_after_end",
    advice: "Something happens on a location that has already ended, and was left out.",
};

/// The same place at the timeline's time, unless the location is unknown or has ended.
#[inline]
pub fn resolve(context: &mut Context, at: At) -> Option<At> {
    let clocks = context.locations.clocks;
    let Some(track) = context.locations.get_mut(at.location) else {
        context.diagnostics.bad_id("location");
        return None;
    };
    let time = clocks[track.process().index()].apply(at.time);
    if track.alive && time >= track.latest && time >= context.stream.settled() {
        track.latest = time;
        return Some(at.when(time));
    }
    resolve_unusual(context, at.location, time)
}

#[cold]
fn resolve_unusual(context: &mut Context, location: Location, time: Nanos) -> Option<At> {
    if context.locations[location].end.is_some() {
        context.diagnostics.count(AFTER_END);
        return None;
    }
    let earliest = lifetime::begin(context, location, time).max(context.stream.settled());
    if time < earliest {
        context.diagnostics.count(TIME_BACKWARDS);
    }
    let time = time.max(earliest);
    let track = &mut context.locations[location];
    track.latest = track.latest.max(time);
    Some(At { location, time })
}

/// The usual case, which needs no clock: a living location, at the time of the current event.
#[inline]
pub fn at_present(context: &mut Context, at: At) -> Option<At> {
    let now = context.stream.now();
    let event = context.locations.event;
    let track = context.locations.get_mut(at.location)?;
    (track.alive && at.on(track.process()) == event && track.latest <= now).then(|| {
        track.latest = now;
        track.stack_time = now;
        at.when(now)
    })
}

/// Like [`resolve`], but a stack never goes back in time.
pub fn resolve_on_stack(context: &mut Context, at: At) -> Option<At> {
    let At { location, time } = resolve(context, at)?;
    let track = &mut context.locations[location];
    if time < track.stack_time {
        context.diagnostics.count(TIME_BACKWARDS);
    }
    track.stack_time = track.stack_time.max(time);
    Some(at.when(track.stack_time))
}
