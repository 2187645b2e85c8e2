//! Draws an arrow whose two ends are known.

use crate::context::Context;
use tracemill_model::Kind;
use tracemill_sdk::{At, Name};

/// Whether the filters leave both ends in. Later on, nobody sees both at once.
#[inline]
pub fn is_shown(context: &Context, from: At, to: At) -> bool {
    let filters = &context.settings.filters;
    let shows = |at: At| filters.shows(context.locations.member_of(at.location).number, at.time);
    (filters.ranks.is_empty() && filters.window().is_none()) || (shows(from) && shows(to))
}

/// Both times must be held, and the first no later than the second.
#[inline]
pub fn draw(context: &mut Context, name: Name, from: At, to: At) {
    if !is_shown(context, from, to) {
        return;
    }
    let id = context.ids.fresh_arrow();
    context.stream.emit(from.time, from.location, || Kind::ArrowBegin { id, name, to: to.location });
    context.stream.emit(to.time, to.location, || Kind::ArrowEnd { id, name, from: from.location });
}

/// Moves one end of a backward arrow to the time of the other, keeping both within the life of
/// their locations. Says whether that was possible.
pub fn make_instantaneous(context: &mut Context, from: &mut At, to: &mut At) -> bool {
    let target = &mut context.locations[to.location];
    if target.end.is_none_or(|end| end >= from.time) {
        to.time = from.time;
        target.latest = target.latest.max(to.time);
    } else if context.locations[from.location].begin.is_some_and(|begin| begin <= to.time) {
        from.time = to.time;
    }
    from.time == to.time
}
