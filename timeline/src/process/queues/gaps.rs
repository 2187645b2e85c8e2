//! What each command waited for, and what a launch call that blocked waited for.

use super::launches::LONG_CALL;
use super::queue::{Ended, awaited_sets};
use super::{Happening, Queues, Start};
use crate::context::Context;
use crate::process::waits::{self, WaitInterval, set_of_device};
use tracemill_model::{Culprit, CulpritSet, Kind, LaunchTime, Link, WaitKind, Workers};
use tracemill_sdk::{At, Location, LocationKind, Nanos, Purpose};

/// A command that starts this soon after another has ended is taken to have waited for it.
const DEPENDS_WITHIN: Nanos = 10_000;
/// Only the queues that ran something last are searched for what a command waited for.
const RECENT_QUEUES: usize = 16;
/// A launch blocks while about a thousand commands are outstanding. One that is slow with fewer is slow by itself.
const FULL_QUEUE: u64 = 256;

/// When a command was handed to its queue, and by whom.
struct Origin {
    knowledge: LaunchTime,
    /// 0 unless it is known.
    time: Nanos,
    thread: Option<Location>,
    /// The set that the launch precedes, unless an earlier command has followed it.
    set: Option<CulpritSet>,
}

fn is_thread(context: &Context, location: Location) -> bool {
    context.declared.catalog[location].kind == LocationKind::Thread
}

impl Queues {
    pub(super) fn start_command(&mut self, context: &mut Context, command: Start) {
        let Start { at, end, path, purpose, launch, .. } = command;
        let origin = self.origin_of(context, &command);
        let Some(queue) = self.queues.get(&at.location) else { return };
        let gap = queue.gap;
        let follows_collective = queue.last_purpose == Some(Purpose::Communication);
        let is_first = queue.last_purpose.is_none();
        let free_since = gap.map_or(at.time, |gap| gap.from.min(at.time));
        let inputs = self.inputs_of(context, &command, origin.time.max(free_since));
        let last_input = inputs.iter().copied().max_by_key(|input| input.at.time);
        let ready = origin.time.max(last_input.map_or(0, |input| input.at.time));

        if let Some(gap) = &gap {
            self.wait_for_launch(context, gap, &command, &origin, is_first);
            if let Some(input) = last_input {
                wait_for_input(context, gap, origin.time.max(free_since), input);
            }
        }
        let able_to_start = at.when(ready.max(free_since));
        if purpose == Purpose::Communication && follows_collective && ready <= free_since {
            let later_input = last_input.filter(|input| input.at.time > origin.time);
            if let Some(set) = later_input.map(|input| input.set).or(origin.set) {
                context.stream.emit(able_to_start.time, at.location, || Kind::Queued { set });
            }
        }
        if let Some(set) = origin.set {
            waits::follow(context, able_to_start, set, Link::Only);
        }
        for input in inputs {
            waits::follow(context, able_to_start, input.set, Link::OneOfMany);
        }
        let begin = Kind::CommandBegin { path, purpose, launch: origin.knowledge, launched: origin.time, ready, end };
        context.stream.emit(at.time, at.location, || begin);
        self.note_start(context, command);
        self.backlog.add(context, end, Happening::CommandEnds { queue: at.location, launch });
    }

    fn note_start(&mut self, context: &mut Context, command: Start) {
        let location = command.at.location;
        if let Some(queue) = self.queues.get_mut(&location) {
            queue.start(context, command);
        }
        if !is_thread(context, location) {
            let device = context.declared.catalog[location].parent.unwrap_or(location);
            let busy_until = self.busy_until.entry(device).or_default();
            *busy_until = command.end.max(*busy_until);
            let recent = &mut self.host_of(context, location).recent_queues;
            recent.retain(|&other| other != location);
            recent.truncate(RECENT_QUEUES);
            recent.push_front(location);
        }
    }

    pub(super) fn end_command(&mut self, context: &mut Context, at: At, launch: Option<u64>) {
        let Some(queue) = self.queues.get_mut(&at.location) else { return };
        queue.end(context, at, launch);
        if !is_thread(context, at.location) {
            self.host_of(context, at.location).last_ended = Some((at, launch));
        }
    }

    fn origin_of(&mut self, context: &Context, command: &Start) -> Origin {
        let start = command.at.time;
        let launches = &mut self.host_of(context, command.at.location).launches;
        if let Some(number) = command.launch
            && let Some(launch) = launches.get(number)
        {
            if command.purpose == Purpose::Copy {
                launch.copy_ends = Some(command.at.when(command.end));
            }
            let origin = Origin {
                knowledge: LaunchTime::Known,
                time: launch.handed_over(start),
                thread: Some(launch.called.location),
                // The device's clock is only roughly the host's, so a command may seem to start before its launch.
                set: (!launch.is_used && launch.called.time <= start).then_some(launch.set),
            };
            launches.mark_used(number);
            return origin;
        }
        let knowledge = match (command.queued, command.launch) {
            (Some(_), _) => LaunchTime::Known,
            (None, Some(number)) if launches.first.is_none_or(|first| number < first) => LaunchTime::BeforeTrace,
            (None, _) => LaunchTime::Unknown,
        };
        Origin { knowledge, time: command.queued.unwrap_or(0).min(start), thread: None, set: None }
    }

    /// The commands of other queues that this one depends on. It could have started at `earliest` without them.
    fn inputs_of(&mut self, context: &Context, command: &Start, earliest: Nanos) -> Vec<Ended> {
        let own = command.at.location;
        let mut inputs = Vec::new();
        let Some(host) = self.hosts.get_mut(&context.locations.process_of(own)) else { return inputs };
        let dependencies = command.launch.map(|launch| host.launches.take_dependencies(launch)).unwrap_or_default();
        let may_guess = !dependencies.are_stated && !is_thread(context, own);
        for queue in host.recent_queues.iter().filter(|&&other| other != own).filter_map(|other| self.queues.get(other))
        {
            let is_named = |ended: &&Ended| ended.launch.is_some_and(|launch| dependencies.after.contains(&launch));
            let named = if dependencies.after.is_empty() { None } else { queue.ended.iter().rfind(is_named) };
            let ended_just_before = |ended: &&Ended| {
                may_guess && ended.at.time > earliest && command.at.time.saturating_sub(ended.at.time) <= DEPENDS_WITHIN
            };
            inputs.extend(queue.ended.back().filter(ended_just_before).or(named));
        }
        inputs
    }

    fn wait_for_launch(
        &mut self,
        context: &mut Context,
        gap: &WaitInterval,
        command: &Start,
        origin: &Origin,
        is_first: bool,
    ) {
        let queue = command.at.location;
        let workers = context.declared.catalog.workers_at(queue);
        let (launcher, launched) = match (origin.knowledge, workers) {
            (LaunchTime::Known, _) => (origin.thread.or_else(|| self.driver_of(context, queue)), origin.time),
            // Where threads do the work, a command that nothing explains is taken to be launched as it starts.
            (_, Workers::Threads) => (self.driver_of(context, queue), command.at.time),
            _ if is_first => (None, command.at.time),
            _ => return,
        };
        let culprit = launcher.map_or(Culprit::Unknown, Culprit::Location);
        let device = context.declared.catalog[queue].parent.filter(|_| !is_thread(context, queue));
        let idle_since = device.and_then(|device| self.busy_until.get(&device).copied());
        let idle_since = idle_since.filter(|_| origin.knowledge == LaunchTime::Known).unwrap_or(launched).min(launched);
        waits::wait_within(context, gap, 0, idle_since, WaitKind::Launch, culprit);
        waits::wait_within(context, gap, idle_since, launched, WaitKind::IdleDevice, culprit);
    }

    /// The thread that last waited for a device, or else the first of the process.
    fn driver_of(&mut self, context: &Context, queue: Location) -> Option<Location> {
        let children = &context.locations[context.locations.process_of(queue)].children;
        let host = self.host_of(context, queue);
        host.driver.or_else(|| children.iter().copied().find(|&child| is_thread(context, child)))
    }

    /// A call that is not known to wait still does so if it makes a copy to pageable memory, or finds the queue full.
    pub(super) fn explain_launch(&mut self, context: &mut Context, number: u64, call: WaitInterval) {
        let host = self.host_of(context, call.location);
        let last_ended = host.last_ended.filter(|(ended, _)| ended.time > call.from);
        let position_ended =
            last_ended.and_then(|(_, launch)| host.launches.get(launch?)).map_or(0, |ended| ended.position);
        if let Some(launch) = host.launches.get(number) {
            let is_long = call.until - call.from > LONG_CALL;
            if let Some(copied) = launch.copy_ends.filter(|copied| copied.time <= call.until) {
                let queue = Culprit::Set(set_of_device(copied.location));
                waits::wait_within(context, &call, 0, copied.time, WaitKind::Device, queue);
            } else if let Some((ended, _)) =
                last_ended.filter(|_| is_long && launch.position >= position_ended + FULL_QUEUE)
            {
                waits::wait_within(context, &call, 0, ended.time, WaitKind::Device, Culprit::Location(ended.location));
            }
            if is_long && !launch.is_used {
                waits::precede_lastingly(context, call.start().when(call.until), launch.set);
            }
        }
        waits::drop_interval(context, Some(call));
    }
}

/// Meanwhile the queue holds a command, so a host that synchronises with it waits too.
fn wait_for_input(context: &mut Context, gap: &WaitInterval, since: Nanos, input: Ended) {
    if since < input.at.time {
        waits::wait_within(context, gap, since, input.at.time, WaitKind::Device, Culprit::Location(input.at.location));
        for set in awaited_sets(context, gap.location) {
            waits::join_set(context, gap.start().when(since), set);
            waits::leave_set(context, gap.start().when(input.at.time), set);
        }
    }
}
