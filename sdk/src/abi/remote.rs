//! The [`Timeline`] of a plugin, which forwards each call to the host.

use super::*;
use crate::timeline::Sealed;
use crate::*;

pub struct Remote(*const Host);

impl Remote {
    /// # Safety
    /// `host` is that of the call in progress, and the result is dropped before that call returns.
    #[inline]
    pub unsafe fn new(host: *const Host) -> Self {
        Self(host)
    }

    /// Whether the host has the function at this offset. An older one ends before the newer functions.
    #[inline]
    fn reaches(&self, offset: usize) -> bool {
        // SAFETY: every host starts with its size.
        let size = unsafe { self.0.cast::<u32>().read() };
        offset + size_of::<fn()>() <= size as usize
    }

    /// Ends the run, since it would be wrong without the call.
    #[cold]
    fn report_missing(&mut self, function: &str) {
        if function != "fail" {
            self.fail(&format!("calls {function}, which this release of tracemill lacks; use a later one"));
        }
    }
}

/// Calls a function of the host. One that the host lacks gives zero, or what follows `else`.
macro_rules! call {
    ($remote:ident.$function:ident($($argument:expr),*)) => {
        call!($remote.$function($($argument),*) else Default::default())
    };
    ($remote:ident.$function:ident($($argument:expr),*) else $missing:expr) => {
        if $remote.reaches(std::mem::offset_of!(Host, $function)) {
            // SAFETY: the host is that of the call in progress and has this function, and every
            // pointer passed here is to something that lives until the call returns.
            unsafe { ((*$remote.0).$function)($remote.0, $($argument),*) }
        } else {
            $remote.report_missing(stringify!($function));
            $missing
        }
    };
}

/// Keeps alive what raw values point to.
#[derive(Default)]
struct Buffers {
    texts: Vec<CString>,
    lists: Vec<Vec<Text>>,
}

impl Buffers {
    fn text(&mut self, text: &str) -> Text {
        self.texts.push(to_c(text));
        self.texts.last().map_or(std::ptr::null(), |text| text.as_ptr())
    }

    fn list(&mut self, texts: &[impl AsRef<str>]) -> *const Text {
        let list = texts.iter().map(|text| self.text(text.as_ref())).chain([std::ptr::null()]).collect();
        self.lists.push(list);
        self.lists.last().map_or(std::ptr::null(), |list| list.as_ptr())
    }

    fn value(&mut self, name: u32, value: &Value) -> RawValue {
        let (kind, content) = match value {
            Value::Null => (RawValue::NULL, Content { bits: 0 }),
            Value::Int(number) => (RawValue::INT, Content { bits: *number as u64 }),
            Value::Uint(number) => (RawValue::UINT, Content { bits: *number }),
            Value::Float(number) => (RawValue::FLOAT, Content { bits: number.to_bits() }),
            Value::Text(text) => (RawValue::TEXT, Content { text: self.text(text) }),
            Value::Path(path) => (RawValue::PATH, Content { path: self.list(&path.names()) }),
        };
        RawValue { name, kind, content }
    }

    fn args(&mut self, args: &[Arg]) -> Vec<RawValue> {
        args.iter().map(|(name, value)| self.value(name.0, value)).collect()
    }
}

fn answer(text: Text) -> Option<String> {
    // SAFETY: the host's answer lasts until the next question, and is copied at once.
    (!text.is_null()).then(|| unsafe { from_c(text) }.into_owned())
}

impl Sealed for Remote {}

impl Timeline for Remote {
    fn state(&mut self, spec: &StateSpec) -> State {
        let mut buffers = Buffers::default();
        let [name, file, object, eztrace_name] =
            [spec.name, spec.file, spec.object, spec.eztrace_name].map(|text| buffers.text(text));
        let class = number_of(&CLASSES, spec.class);
        let color = spec.color.map_or(0, |color| HAS_COLOR | color.0);
        let size = size_of::<RawState>() as u32;
        let line = spec.line;
        let background = spec.background.into();
        State(call!(self.state(&RawState { size, class, name, color, line, file, object, eztrace_name, background })))
    }

    fn counter(&mut self, name: &str, unit: &str) -> Counter {
        Counter(call!(self.counter(to_c(name).as_ptr(), to_c(unit).as_ptr())))
    }

    fn name(&mut self, text: &str) -> Name {
        Name(call!(self.name(to_c(text).as_ptr())))
    }

    fn communicator(&mut self, name: &str, ranks: &[u32]) -> Communicator {
        Communicator(call!(self.communicator(to_c(name).as_ptr(), ranks.as_ptr(), ranks.len())))
    }

    fn stack(&mut self, caller: Stack, function: State) -> Stack {
        Stack(call!(self.stack(caller.0, function.0)))
    }

    fn location(&mut self, parent: Location, kind: LocationKind, label: &str) -> Location {
        Location(call!(self.location(parent.0, number_of(&LOCATION_KINDS, kind), to_c(label).as_ptr())))
    }

    fn label(&mut self, location: Location, label: &str) {
        call!(self.label(location.0, to_c(label).as_ptr()));
    }

    fn end_location(&mut self, at: At) {
        call!(self.end_location(at));
    }

    fn push(&mut self, at: At, state: State) {
        call!(self.push(at, state.0, std::ptr::null(), 0));
    }

    fn push_with(&mut self, at: At, state: State, args: &[Arg]) {
        let mut buffers = Buffers::default();
        call!(self.push(at, state.0, buffers.args(args).as_ptr(), args.len()));
    }

    fn pop(&mut self, at: At) {
        call!(self.pop(at));
    }

    fn leave(&mut self, at: At, state: State) {
        call!(self.leave(at, state.0));
    }

    fn replace(&mut self, at: At, state: State) {
        call!(self.replace(at, state.0));
    }

    fn top(&mut self, location: Location) -> Option<State> {
        call!(self.top(location.0) else -1).try_into().ok().map(State)
    }

    fn span_begin(&mut self, at: At, state: State, args: &[Arg]) -> Span {
        let mut buffers = Buffers::default();
        Span(call!(self.span_begin(at, state.0, buffers.args(args).as_ptr(), args.len())))
    }

    fn span_end(&mut self, time: Nanos, span: Span) {
        call!(self.span_end(time, span.0));
    }

    fn instant(&mut self, at: At, name: Name, args: &[Arg]) {
        let mut buffers = Buffers::default();
        call!(self.instant(at, name.0, buffers.args(args).as_ptr(), args.len()));
    }

    fn set(&mut self, at: At, counter: Counter, value: f64) {
        call!(self.set(at, counter.0, value));
    }

    fn add(&mut self, at: At, counter: Counter, amount: f64) {
        call!(self.add(at, counter.0, amount));
    }

    fn arrow_begin(&mut self, at: At, name: Name, key: u64) {
        call!(self.arrow_begin(at, name.0, key));
    }

    fn arrow_end(&mut self, at: At, name: Name, key: u64) {
        call!(self.arrow_end(at, name.0, key));
    }

    fn fact(&mut self, at: At, fact: Fact) {
        call!(self.fact(at, &RawFact::encode(fact)));
    }

    fn hold(&mut self, at: At) -> Hold {
        Hold(call!(self.hold(at)))
    }

    fn release(&mut self, hold: Hold) {
        call!(self.release(hold.0));
    }

    fn anomaly(&mut self, kind: &str, advice: &str) {
        call!(self.anomaly(to_c(kind).as_ptr(), to_c(advice).as_ptr()));
    }

    fn table(&mut self, mut table: Table) {
        table.unfold();
        if table.rows.iter().any(|row| row.len() != table.columns.len()) {
            return self.fail(&format!("a row of table {} does not have one cell per column", table.name));
        }
        let mut buffers = Buffers::default();
        let cells: Vec<_> = table.rows.iter().flatten().map(|cell| buffers.value(0, cell)).collect();
        let [order, bar, tree] =
            [&table.order, &table.bar, &table.tree].map(|name| buffers.text(name.as_deref().unwrap_or("")));
        let raw = RawTable {
            size: size_of::<RawTable>() as u32,
            in_summary: table.in_summary.into(),
            name: buffers.text(&table.name),
            title: buffers.text(&table.title),
            columns: buffers.list(&table.columns),
            column_count: table.columns.len(),
            cells: cells.as_ptr(),
            row_count: table.rows.len(),
            order,
            bar,
            tree,
        };
        call!(self.table(&raw));
    }

    fn process_number(&mut self, location: Location) -> u32 {
        call!(self.process_number(location.0))
    }

    fn symbol(&mut self, address: u64) -> Option<String> {
        answer(call!(self.symbol(address) else std::ptr::null()))
    }

    fn setting(&mut self, name: &str) -> Option<String> {
        answer(call!(self.setting(to_c(name).as_ptr()) else std::ptr::null()))
    }

    fn fail(&mut self, cause: &str) {
        call!(self.fail(to_c(cause).as_ptr()));
    }
}
