//! Draws an arrow whose two ends are known.

use crate::context::Context;
use tracemill_model::Kind;
use tracemill_sdk::{At, Name};

/// Whether the filters leave both ends in. Later on, nobody sees both at once.
#[inline(always)]
pub fn is_shown(context: &Context, from: At, to: At) -> bool {
    let filters = &context.settings.filters;
    (filters.ranks.is_empty() && filters.begin.is_none() && filters.end.is_none())
        || passes_filters(context, [from, to])
}

#[inline(never)]
fn passes_filters(context: &Context, ends: [At; 2]) -> bool {
    ends.iter().all(|at| context.settings.filters.shows(context.locations.member_of(at.location).number, at.time))
}

/// Both times must still be open, and the first no later than the second.
#[inline]
pub fn draw(context: &mut Context, name: Name, from: At, to: At) {
    if !is_shown(context, from, to) {
        return draw_cut(context, from, to, Kind::CutArrow { name, start: from.time, to: to.location, end: to.time });
    }
    let id = context.ids.fresh_arrow();
    context.stream.emit(from.time, from.location, || Kind::ArrowBegin { id, name, to: to.location });
    context.stream.emit(to.time, to.location, || Kind::ArrowEnd { id, name, from: from.location });
}

/// For an arrow that is not shown: tells of it if only an edge of the window is in the way.
pub fn draw_cut(context: &mut Context, from: At, to: At, cut: Kind) {
    let filters = &context.settings.filters;
    let Some(window) = filters.window().filter(|_| context.wants.cut_arrows) else { return };
    let shows = |at: At| filters.shows_process(context.locations.member_of(at.location).number);
    if shows(from) && shows(to) && from.time <= to.time && from.time < window.end && to.time >= window.start {
        context.stream.emit(from.time.max(window.start), from.location, || cut);
    }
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
