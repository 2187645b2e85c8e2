//! What a module can say.

use crate::*;

/// A named argument of a state, span or instant.
pub type Arg = (Name, Value);

/// Only tracemill implements [`Timeline`], so that it can gain methods.
pub trait Sealed {}

/// The timeline of a run.
///
/// No call fails. What a damaged trace causes, such as a pop of an empty stack, is repaired and
/// counted. An id that the timeline did not give out ends the run with an error.
///
/// A time may be that of the current event or later. For an earlier one, take a
/// [`hold`](Self::hold) first.
pub trait Timeline: Sealed {
    /// Declares a state, or finds it again.
    fn state(&mut self, spec: &StateSpec) -> State;
    /// Declares a counter, or finds it again. The unit may be empty.
    fn counter(&mut self, name: &str, unit: &str) -> Counter;
    /// Interns a name.
    fn name(&mut self, text: &str) -> Name;
    /// Declares a communicator of the current process's ranks, in its own order. All members
    /// must give the same name.
    fn communicator(&mut self, name: &str, ranks: &[u32]) -> Communicator;
    /// The stack of a function that is called from another stack, or from [`Stack::EMPTY`].
    fn stack(&mut self, caller: Stack, function: State) -> Stack;
    /// Adds a location under `parent`. It appears when it is first used.
    fn location(&mut self, parent: Location, kind: LocationKind, label: &str) -> Location;
    /// Sets the label by which the user knows a location.
    fn label(&mut self, location: Location, label: &str);
    /// Ends a location and all that is open on it. Its thread id may then name a new thread.
    fn end_location(&mut self, at: At);

    /// Enters a state.
    fn push(&mut self, at: At, state: State);
    /// Enters a state, with arguments.
    fn push_with(&mut self, at: At, state: State, args: &[Arg]);
    /// Leaves the state on top.
    fn pop(&mut self, at: At);
    /// Leaves the innermost frame of this state. Any above it are closed and counted.
    fn leave(&mut self, at: At, state: State);
    /// Leaves the state on top, if there is one, and enters another.
    fn replace(&mut self, at: At, state: State);
    /// The state on top.
    fn top(&mut self, location: Location) -> Option<State>;

    /// Begins something that is free to overlap others, and stays off the stack.
    fn span_begin(&mut self, at: At, state: State, args: &[Arg]) -> Span;
    /// Ends a span.
    fn span_end(&mut self, time: Nanos, span: Span);
    /// Marks a point in time.
    fn instant(&mut self, at: At, name: Name, args: &[Arg]);
    /// Sets a counter on a location.
    fn set(&mut self, at: At, counter: Counter, value: f64);
    /// Adds to a counter, which starts at 0.
    fn add(&mut self, at: At, counter: Counter, amount: f64);
    /// Begins an arrow. The n-th begin and the n-th end of one name and key, anywhere in the run,
    /// are one arrow.
    fn arrow_begin(&mut self, at: At, name: Name, key: u64);
    /// Ends an arrow.
    fn arrow_end(&mut self, at: At, name: Name, key: u64);
    /// Reports a step of a synchronisation.
    fn fact(&mut self, at: At, fact: Fact);

    /// Keeps the timeline open from this time on, until the hold is released.
    fn hold(&mut self, at: At) -> Hold;
    /// Gives a hold back.
    fn release(&mut self, hold: Hold);

    /// Counts a repair, at the current event. `kind` is a `snake_case` name; `advice` says in a
    /// sentence what happened and what to do.
    fn anomaly(&mut self, kind: &str, advice: &str);
    /// Adds a table to the report.
    fn table(&mut self, table: Table);
    /// The number of a location's process in tables: its rank, or else its position.
    fn process_number(&mut self, location: Location) -> u32;
    /// The name that the current file's symbol table gives to an address.
    fn symbol(&mut self, address: u64) -> Option<String>;
    /// The value of a setting from the command line: `context` for `--context`, say.
    fn setting(&mut self, name: &str) -> Option<String>;
    /// Ends the run with an error, once the module returns.
    fn fail(&mut self, cause: &str);
}

impl dyn Timeline + '_ {
    /// Counts an event that has fewer parameters than its code calls for.
    pub fn short_event(&mut self) {
        self.anomaly(
            "short_event",
            "An event has fewer parameters than its code calls for, and what needs them was skipped. Check that the module fits the recorder.",
        );
    }
}
