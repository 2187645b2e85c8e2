//! What locations are called.

use crate::context::Context;
use crate::roles;
use tracemill_model::Kind;
use tracemill_sdk::{Location, LocationKind};

pub fn set_label(context: &mut Context, location: Location, label: &str) {
    let info = &context.declared.catalog[location];
    if *info.label != *label || info.name.is_empty() {
        let track = &context.locations[location];
        if context.wants.waits && track.begin.is_some() && track.end.is_none() && roles::is_service_thread(label) {
            context.stream.emit(context.stream.now(), location, || Kind::Serves);
        }
        let label = context.declared.name(label, &mut context.diagnostics);
        context.declared.revise(location).label = context.declared.text(label);
        rename(context, location);
    }
}

/// Numbers a location among those of its kind in its process, which is in order of beginning.
pub fn number(context: &mut Context, location: Location) {
    let locations = &mut context.locations;
    let process = locations.process_of(location);
    let tid = locations[location].tid;
    if context.settings.eztrace_names && tid != 0 {
        let uses = locations.tid_uses.entry((process, tid as u32)).or_default();
        *uses += 1;
        locations[location].tid_use = Some(*uses);
    }
    let begun = locations.begun.entry((process, context.declared.catalog[location].kind)).or_default();
    context.declared.revise(location).number = *begun;
    *begun += 1;
    rename(context, location);
}

fn rename(context: &mut Context, location: Location) {
    let info = &context.declared.catalog[location];
    let member = context.locations.member_of(location);
    let track = &context.locations[location];
    let process = match (member.info.rank, member.spawn) {
        _ if context.settings.eztrace_names => format!("P#{}", member.number),
        (Some(rank), 0) => format!("rank {rank}"),
        (Some(rank), spawn) => format!("spawn {spawn} rank {rank}"),
        (None, _) => format!("process {}", member.number),
    };
    let tid = track.tid as u32;
    let plain = match (info.kind, track.tid_use) {
        (LocationKind::Process, _) => process,
        (LocationKind::Device, _) => format!("{process} device {}", info.number),
        (LocationKind::Queue, _) => format!("{process} queue {}", info.number),
        (_, Some(1)) => format!("{process}_T#{tid}"),
        (_, Some(nth)) => format!("{process}_T#{tid}_{nth}"),
        (_, None) => format!("{process} thread {}", info.number),
    };
    let bare = info.label.is_empty() || *info.label == *plain || track.tid_use.is_some();
    let name = if bare { plain } else { format!("{plain} ({})", info.label) };
    let is_announced = track.begin.is_some_and(|begin| begin <= context.stream.settled())
        && track.checkpoints_before_begin < context.stream.checkpoints();
    let info = context.declared.revise(location);
    info.name = name.into();
    if !is_announced {
        info.announced_name = info.name.clone();
        info.announced_label = info.label.clone();
    }
}
