//! The calls of modules and importers. Ids and times are checked here, and trusted further in.

use super::Builder;
use crate::context::{Context, Locations};
use crate::process::{lifetime, naming, samples, stacks, timing};
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

const KINDS_OF_ANOMALY: usize = 1000;

impl Builder<'_> {
    /// The arguments as a record holds them.
    fn args(&mut self, args: &[Arg]) -> Args {
        let context = &mut self.context;
        (!args.is_empty() && args.iter().all(|arg| context.knows_name(arg.0)))
            .then(|| context.declared.boxed(args.to_vec()))
    }

    /// These are often only known afterwards, when the stack has moved on.
    #[inline(never)]
    fn fact_off_stack(&mut self, at: At, fact: &Fact) {
        match (timing::resolve(&mut self.context, at), fact) {
            (None, _) => {}
            (Some(at), Fact::Command(command)) => {
                if let Some(command) = self.spans.command(&mut self.context, at, command) {
                    self.sync.command(&mut self.context, at, &command);
                }
            }
            (Some(at), _) => self.sync.report(&mut self.context, at, fact),
        }
    }

    /// Changes a stack at a time that a module gave. Any time but the current event's is handled out of
    /// line, so that the usual call needs no stack frame. That saves `--stats` 4% of its instructions.
    #[inline(always)]
    fn on_stack(&mut self, at: At, change: impl FnOnce(&mut Self, At)) {
        match timing::at_present(&mut self.context, at) {
            Some(at) => change(self, at),
            None => self.on_stack_at_other_time(at, change),
        }
    }

    #[inline(never)]
    fn on_stack_at_other_time(&mut self, at: At, change: impl FnOnce(&mut Self, At)) {
        if let Some(at) = timing::resolve_on_stack(&mut self.context, at) {
            change(self, at);
        }
    }

    #[cold]
    fn checkpoint(&mut self) {
        self.context.diagnostics.check_spill(self.sync.log.streams.check().err());
        let settled = self.context.stream.settled();
        self.sync.queues.work_out_before(&mut self.context, settled);
        if let Err(error) = self.context.stream.checkpoint(&mut self.context.declared) {
            self.context.diagnostics.fail_with(error);
        }
    }
}

impl Sealed for Builder<'_> {}

impl Timeline for Builder<'_> {
    fn state(&mut self, spec: &StateSpec) -> State {
        let Context { declared, diagnostics, wants, .. } = &mut self.context;
        // A sampled stack is put under the user's states, which are found by their paths.
        wants.paths |= wants.samples && declared.hears_user_module;
        declared.state(spec, diagnostics)
    }

    fn counter(&mut self, name: &str, unit: &str) -> Counter {
        self.context.declared.counter(name, unit, &mut self.context.diagnostics)
    }

    fn name(&mut self, text: &str) -> Name {
        self.context.declared.name(text, &mut self.context.diagnostics)
    }

    fn communicator(&mut self, name: &str, ranks: &[u32]) -> Communicator {
        let numbers = ranks.iter().map(|&rank| self.context.locations.number_of_rank(self.playing, rank)).collect();
        self.context.declared.communicator(name, numbers, &mut self.context.diagnostics)
    }

    fn stack(&mut self, caller: Stack, function: State) -> Stack {
        samples::stack(&mut self.context, caller, function)
    }

    fn location(&mut self, parent: Location, kind: LocationKind, label: &str) -> Location {
        lifetime::add_location(&mut self.context, parent, kind, label, 0)
    }

    fn label(&mut self, location: Location, label: &str) {
        if self.context.knows_location(location) {
            naming::set_label(&mut self.context, location, label);
        }
    }

    fn end_location(&mut self, at: At) {
        if self.context.knows_location(at.location) {
            self.end_tree(at.location, self.context.locations.time_on(at.location, at.time));
        }
    }

    #[inline(always)]
    fn push(&mut self, at: At, state: State) {
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| {
                stacks::enter(&mut this.context, at, state, None);
            },
        );
    }

    fn push_with(&mut self, at: At, state: State, args: &[Arg]) {
        self.on_stack(at, move |this, at| {
            let args = this.args(args);
            stacks::enter(&mut this.context, at, state, args);
        });
    }

    fn pop(&mut self, at: At) {
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| {
                stacks::pop(&mut this.context, &mut this.sync, at);
            },
        );
    }

    #[inline(always)]
    fn leave(&mut self, at: At, state: State) {
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| {
                stacks::leave(&mut this.context, &mut this.sync, at, state);
            },
        );
    }

    fn replace(&mut self, at: At, state: State) {
        self.on_stack(at, move |this, at| {
            stacks::try_pop(&mut this.context, &mut this.sync, at);
            stacks::enter(&mut this.context, at, state, None);
        });
    }

    fn top(&mut self, location: Location) -> Option<State> {
        self.context.knows_location(location);
        Some(self.context.locations.get(location)?.stack.last()?.state)
    }

    fn span_begin(&mut self, at: At, state: State, args: &[Arg]) -> Span {
        let args = self.args(args);
        match timing::resolve(&mut self.context, at) {
            Some(at) => self.spans.begin(&mut self.context, at, state, args),
            None => self.spans.fresh(at.location),
        }
    }

    fn span_end(&mut self, time: Nanos, span: Span) {
        self.spans.end(&mut self.context, time, span);
    }

    fn instant(&mut self, at: At, name: Name, args: &[Arg]) {
        if let Some(at) = timing::resolve(&mut self.context, at)
            && self.context.knows_name(name)
        {
            let args = self.args(args);
            self.context.stream.emit(at.time, at.location, || Kind::Instant { name, args });
        }
    }

    fn set(&mut self, at: At, counter: Counter, value: f64) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            self.spans.sample(&mut self.context, at, counter, |_| value);
        }
    }

    fn add(&mut self, at: At, counter: Counter, amount: f64) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            self.spans.sample(&mut self.context, at, counter, |value| value + amount);
        }
    }

    fn arrow_begin(&mut self, at: At, name: Name, key: u64) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            self.sync.arrow_tip(&mut self.context, at, name, key, true);
        }
    }

    fn arrow_end(&mut self, at: At, name: Name, key: u64) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            self.sync.arrow_tip(&mut self.context, at, name, key, false);
        }
    }

    #[inline(always)]
    fn fact(&mut self, at: At, fact: Fact) {
        let fact = &fact;
        if matches!(fact, Fact::Command(_) | Fact::Fork { .. } | Fact::Dependency { .. }) {
            return self.fact_off_stack(at, fact);
        }
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| {
                this.sync.report(&mut this.context, at, fact);
            },
        );
    }

    fn hold(&mut self, at: At) -> Hold {
        let known = self.context.knows_location(at.location);
        let time = if known { self.context.locations.time_on(at.location, at.time) } else { 0 };
        self.context.stream.module_holds.take(time)
    }

    fn release(&mut self, hold: Hold) {
        if !self.context.stream.module_holds.release(hold) {
            self.context.diagnostics.bad_id("hold");
        }
    }

    fn anomaly(&mut self, kind: &str, advice: &str) {
        let kinds = self.context.diagnostics.anomalies.iter().len();
        if self.context.diagnostics.within_limit(kinds, KINDS_OF_ANOMALY, "kinds of anomaly") {
            self.context.diagnostics.count(Anomaly { kind, advice });
        }
    }

    fn table(&mut self, table: Table) {
        if table.rows.iter().any(|row| row.len() != table.columns.len()) {
            return self.fail(&format!("a row of table {} does not have one cell per column", table.name));
        }
        // Modules for different recorders of one library each have such a table, and a run fills only one.
        let is_alike = |other: &&mut Table| other.name == table.name && other.columns == table.columns;
        match self.tables.iter_mut().find(is_alike) {
            Some(other) if other.rows.is_empty() || table.rows.is_empty() => other.rows.extend(table.rows),
            _ => self.tables.push(table),
        }
    }

    fn process_number(&mut self, location: Location) -> u32 {
        if self.context.knows_location(location) { self.context.locations.member_of(location).number } else { 0 }
    }

    fn symbol(&mut self, address: u64) -> Option<String> {
        self.symbols[self.playing.index()].as_ref()?.symbol(address).map(String::from)
    }

    fn fail(&mut self, cause: &str) {
        self.context.diagnostics.module_fails(cause);
    }

    fn setting(&mut self, name: &str) -> Option<String> {
        self.settings.for_modules.get(name).cloned()
    }
}

impl ImportTimeline for Builder<'_> {
    #[inline(always)]
    fn tick(&mut self, time: Nanos, place: Place) -> bool {
        self.events += 1;
        self.context.diagnostics.place = place;
        let corrected = self.clock.apply(time);
        self.context.locations.event = At { location: self.playing, time };
        if !self.context.stream.advance(corrected) {
            self.context.locations.event = Locations::NO_EVENT;
        }
        if self.context.stream.count_event() {
            self.checkpoint();
        }
        !self.has_failed()
    }

    fn wants_waits(&self) -> bool {
        self.context.wants.waits
    }

    fn describe_state(&mut self, state: State, role: StateRole, in_paths: State) {
        let declared = &mut self.context.declared;
        declared.catalog.states[state.index()].role = role;
        if in_paths != state {
            declared.in_paths.insert(state, in_paths);
        }
    }

    fn expect_commands(&mut self, at: At, last_start: Nanos) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            let last_start = self.context.locations.time_on(at.location, last_start);
            self.sync.queues.expect_commands(&mut self.context, at, last_start);
        }
    }

    fn suspect_dependency(&mut self, at: At, launch: u64, after: u64) {
        self.sync.queues.depend(&mut self.context, at, launch, after, false);
    }

    fn take_part(&mut self, at: At, end: Nanos, part: CollectivePart, coupling: Coupling) {
        if let Some(at) = timing::resolve(&mut self.context, at) {
            let end = self.context.locations.time_on(at.location, end).max(at.time);
            self.sync.take_part(&mut self.context, at, end, part, coupling);
        }
    }

    fn may_wait(&mut self, location: Location, since: Option<Nanos>) {
        let Context { locations, stream, .. } = &mut self.context;
        let hold = since.map(|since| stream.holds.take(locations.time_on(location, since)));
        stream.holds.release(std::mem::replace(&mut locations[location].possible_wait, hold));
    }

    fn waited(&mut self, since: At, until: Nanos, awaited: Awaited) {
        // The wait may have ended long ago, but its importer has kept that stretch open.
        let [start, end] =
            [since.time.min(until), until].map(|time| self.context.locations.time_on(since.location, time));
        self.sync.waited(&mut self.context, start, since.when(end), awaited);
    }

    fn add_file(&mut self, name: &Arc<str>) -> usize {
        self.context.diagnostics.files.push(name.clone());
        self.context.diagnostics.files.len() - 1
    }

    fn reading(&mut self, file: usize) {
        self.context.diagnostics.file = file;
    }

    fn blame_reader(&mut self, name: &dyn std::fmt::Display) {
        self.context.diagnostics.blame_plugin("reader", name);
    }

    fn anomalies(&mut self) -> &mut Anomalies {
        &mut self.context.diagnostics.anomalies
    }
}
