//! The calls of modules and importers. Ids and times are checked here, and trusted further in.

use super::Builder;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

impl Builder<'_> {
    /// The same place, at the timeline's time.
    #[inline]
    fn placed(&mut self, at: At) -> Option<At> {
        Some(at.when(self.ledger.resolve(at)?))
    }

    /// These are often only known afterwards, when the stack has moved on.
    #[inline(never)]
    fn fact_off_stack(&mut self, at: At, fact: &Fact) {
        match (self.placed(at), fact) {
            (None, _) => {}
            (Some(at), Fact::Command(command)) => self.spans.command(&mut self.ledger, at, command),
            (Some(at), _) => self.sync.report(&mut self.ledger, at, fact),
        }
    }

    #[cold]
    fn flush(&mut self) {
        if let Err(error) = self.ledger.stream.flush(&mut self.ledger.declared) {
            self.ledger.log.fail_with(error);
        }
    }
}

impl Sealed for Builder<'_> {}

impl Timeline for Builder<'_> {
    fn state(&mut self, spec: &StateSpec) -> State {
        self.ledger.declared.state(spec, &mut self.ledger.log)
    }

    fn counter(&mut self, name: &str, unit: &str) -> Counter {
        self.ledger.declared.counter(name, unit, &mut self.ledger.log)
    }

    fn name(&mut self, text: &str) -> Name {
        self.ledger.declared.name(text, &mut self.ledger.log)
    }

    fn communicator(&mut self, name: &str, ranks: &[u32]) -> Communicator {
        let numbers = ranks.iter().map(|&rank| self.ledger.number_of_rank(self.playing, rank)).collect();
        self.ledger.declared.communicator(name, numbers, &mut self.ledger.log)
    }

    fn location(&mut self, parent: Location, kind: LocationKind, label: &str) -> Location {
        self.ledger.add_location(parent, kind, label, 0)
    }

    fn label(&mut self, location: Location, label: &str) {
        if self.ledger.knows_location(location) {
            self.ledger.set_label(location, label);
        }
    }

    fn end_location(&mut self, at: At) {
        if self.ledger.knows_location(at.location) {
            self.end_tree(at.location, self.ledger.time_on(at.location, at.time));
        }
    }

    fn push(&mut self, at: At, state: State) {
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| this.enter(at, state, None),
        );
    }

    fn push_with(&mut self, at: At, state: State, args: &[Arg]) {
        self.on_stack(at, |this, at| {
            let args = this.ledger.args(args);
            this.enter(at, state, args);
        });
    }

    fn pop(&mut self, at: At) {
        self.on_stack(
            at,
            #[inline(always)]
            |this, at| this.pop_at(at),
        );
    }

    fn leave(&mut self, at: At, state: State) {
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| this.leave_state(at, state),
        );
    }

    fn replace(&mut self, at: At, state: State) {
        self.on_stack(at, |this, at| {
            this.try_pop(at);
            this.enter(at, state, None);
        });
    }

    fn top(&mut self, location: Location) -> Option<State> {
        self.ledger.knows_location(location);
        Some(self.ledger.tracks.get(location.index())?.stack.last()?.state)
    }

    fn span_begin(&mut self, at: At, state: State, args: &[Arg]) -> Span {
        let args = self.ledger.args(args);
        match self.placed(at) {
            Some(at) => self.spans.begin(&mut self.ledger, at, state, args),
            None => self.spans.fresh(at.location),
        }
    }

    fn span_end(&mut self, time: Nanos, span: Span) {
        self.spans.end(&mut self.ledger, time, span);
    }

    fn instant(&mut self, at: At, name: Name, args: &[Arg]) {
        if let Some(at) = self.placed(at)
            && self.ledger.knows_name(name)
        {
            let args = self.ledger.args(args);
            self.ledger.stream.emit(at.time, at.location, || Kind::Instant { name, args });
        }
    }

    fn set(&mut self, at: At, counter: Counter, value: f64) {
        if let Some(at) = self.placed(at) {
            self.spans.sample(&mut self.ledger, at, counter, |_| value);
        }
    }

    fn add(&mut self, at: At, counter: Counter, amount: f64) {
        if let Some(at) = self.placed(at) {
            self.spans.sample(&mut self.ledger, at, counter, |value| value + amount);
        }
    }

    fn arrow_begin(&mut self, at: At, name: Name, key: u64) {
        if let Some(at) = self.placed(at) {
            self.arrows.add(&mut self.ledger, at, name, key, true);
        }
    }

    fn arrow_end(&mut self, at: At, name: Name, key: u64) {
        if let Some(at) = self.placed(at) {
            self.arrows.add(&mut self.ledger, at, name, key, false);
        }
    }

    fn fact(&mut self, at: At, fact: Fact) {
        let fact = &fact;
        if matches!(fact, Fact::Command(_) | Fact::Fork { .. }) {
            return self.fact_off_stack(at, fact);
        }
        self.on_stack(
            at,
            #[inline(always)]
            move |this, at| this.sync.report(&mut this.ledger, at, fact),
        );
    }

    fn hold(&mut self, at: At) -> Hold {
        let known = self.ledger.knows_location(at.location);
        let time = if known { self.ledger.time_on(at.location, at.time) } else { 0 };
        self.ledger.stream.hold(time)
    }

    fn release(&mut self, hold: Hold) {
        if !self.ledger.stream.release(hold) {
            self.ledger.log.bad_id("hold");
        }
    }

    fn anomaly(&mut self, kind: &str, advice: &str) {
        let kinds = self.ledger.log.anomalies.iter().len();
        if self.ledger.log.within_limit(kinds, 1000, "kinds of anomaly") {
            self.ledger.log.count(Anomaly { kind, advice });
        }
    }

    fn table(&mut self, table: Table) {
        if table.rows.iter().any(|row| row.len() != table.columns.len()) {
            return self.fail(&format!("a row of table {} does not have one cell per column", table.name));
        }
        self.tables.push(table);
    }

    fn process_number(&mut self, location: Location) -> u32 {
        if self.ledger.knows_location(location) { self.ledger.member_of(location).number } else { 0 }
    }

    fn symbol(&mut self, address: u64) -> Option<String> {
        self.symbols[self.playing.index()].as_ref()?.symbol(address).map(String::from)
    }

    fn fail(&mut self, cause: &str) {
        self.ledger.log.module_fails(cause);
    }

    fn setting(&mut self, name: &str) -> Option<String> {
        self.settings.for_modules.get(name).cloned()
    }
}

impl ImportTimeline for Builder<'_> {
    #[inline(always)]
    fn tick(&mut self, time: Nanos, place: Place) -> bool {
        self.events += 1;
        self.ledger.log.place = place;
        let corrected = self.clock.apply(time);
        self.ledger.event = At { location: self.playing, time };
        if !self.ledger.stream.advance(corrected) {
            self.ledger.forget_event();
        }
        if self.ledger.stream.is_due() {
            self.flush();
        }
        !self.has_failed()
    }

    fn add_file(&mut self, name: &Arc<str>) -> usize {
        self.ledger.log.files.push(name.clone());
        self.ledger.log.files.len() - 1
    }

    fn reading(&mut self, file: usize) {
        self.ledger.log.file = file;
    }

    fn anomalies(&mut self) -> &mut Anomalies {
        &mut self.ledger.log.anomalies
    }
}
