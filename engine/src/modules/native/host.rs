//! The functions that a plugin calls. The timeline checks every id; pointers are the plugin's word.

use std::ffi::CString;
use tracemill_sdk::abi::*;
use tracemill_sdk::*;

struct Context<'a> {
    timeline: &'a mut dyn Timeline,
    answer: &'a mut CString,
}

impl Context<'_> {
    fn answer(&mut self, text: Option<String>) -> Text {
        *self.answer = to_c(text.as_deref().unwrap_or(""));
        text.map_or(std::ptr::null(), |_| self.answer.as_ptr())
    }
}

/// Lends a timeline to a plugin for one call.
pub struct HostFunctions {
    host: Host,
    answer: CString,
}

impl HostFunctions {
    #[inline]
    pub fn lend<T>(&mut self, timeline: &mut dyn Timeline, call: impl FnOnce(&Host) -> T) -> T {
        let mut context = Context { timeline, answer: &mut self.answer };
        self.host.context = (&raw mut context).cast();
        call(&self.host)
    }
}

/// # Safety
/// `source` is null, or a struct that starts with its size and for which all zeros are valid.
#[inline]
unsafe fn read<T>(source: *const T, timeline: &mut dyn Timeline, what: &str) -> Option<T> {
    // SAFETY: the caller's promise.
    match unsafe { source.cast::<u32>().as_ref() } {
        // SAFETY: as above.
        Some(&size @ 8..) => return Some(unsafe { read_sized(source, size) }),
        _ => timeline.fail(&format!("passed a {what} that is null, or whose size is not set")),
    }
    None
}

/// # Safety
/// The value's pointer, if its type has one, is as the header describes.
unsafe fn value(raw: &RawValue) -> Value {
    // SAFETY: the type says which field of the union is set; the rest is the caller's promise.
    unsafe {
        match raw.kind {
            RawValue::INT => Value::Int(raw.content.bits as i64),
            RawValue::UINT => Value::Uint(raw.content.bits),
            RawValue::FLOAT => Value::Float(f64::from_bits(raw.content.bits)),
            RawValue::TEXT => from_c(raw.content.text).into_owned().into(),
            RawValue::PATH if !raw.content.path.is_null() => {
                let parts = (0..).map(|index| *raw.content.path.add(index)).take_while(|part| !part.is_null());
                Value::Path(parts.map(|part| from_c(part)).collect())
            }
            _ => Value::Null,
        }
    }
}

/// # Safety
/// `raw` is null, or has `count` values as the header describes.
unsafe fn args(raw: *const RawValue, count: usize) -> Vec<Arg> {
    // SAFETY: the caller's promise.
    unsafe { slice(raw, count).iter().map(|raw| (Name(raw.name), value(raw))).collect() }
}

/// # Safety
/// Its pointers are as the header describes.
unsafe fn table_from(raw: &RawTable) -> Table {
    // SAFETY: the caller's promise.
    unsafe {
        let mut table = Table::new(&from_c(raw.name), &from_c(raw.title), &[]);
        table.columns =
            slice(raw.columns, raw.column_count).iter().map(|&column| from_c(column).into_owned()).collect();
        let cells = slice(raw.cells, raw.row_count.saturating_mul(raw.column_count));
        table.rows =
            cells.chunks(raw.column_count.max(1)).map(|row| row.iter().map(|cell| value(cell)).collect()).collect();
        let column = |name| Some(from_c(name).into_owned()).filter(|name| !name.is_empty());
        table.order = column(raw.order);
        table.bar = column(raw.bar);
        table.tree = column(raw.tree);
        table.in_summary = raw.in_summary != 0;
        table
    }
}

/// # Safety
/// Its strings are as the header describes.
unsafe fn declare(raw: &RawState, timeline: &mut dyn Timeline) -> State {
    // SAFETY: the caller's promise.
    let [name, file, object, eztrace_name] =
        [raw.name, raw.file, raw.object, raw.eztrace_name].map(|text| unsafe { from_c(text) });
    let class = CLASSES.get(raw.class as usize).copied().unwrap_or_else(|| {
        timeline.fail(&format!("declared state {name} with the unknown class {}", raw.class));
        Class::Work
    });
    let mut spec = StateSpec::new(&name, class).source(&file, raw.line).object(&object).eztrace_name(&eztrace_name);
    spec.color = (raw.color != 0).then_some(Color(raw.color & !HAS_COLOR));
    spec.background = raw.background != 0;
    timeline.state(&spec)
}

/// Defines each function of the host, and the table of them all.
macro_rules! host {
    ($context:ident; $(fn $function:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)? $body:block)*) => {
        impl HostFunctions {
            pub fn new() -> Self {
                $(unsafe extern "C" fn $function(host: *const Host, $($parameter: $kind),*) $(-> $result)? {
                    // SAFETY: a plugin only calls while `lend` has set the context, and the header
                    // binds it to pass pointers that are valid for the call.
                    unsafe {
                        let $context = &mut *(*host).context.cast::<Context>();
                        $body
                    }
                })*
                let host = Host { size: size_of::<Host>() as u32, context: std::ptr::null_mut(), $($function),* };
                Self { host, answer: CString::default() }
            }
        }
    };
}

host! {
    context;
    fn state(spec: *const RawState) -> u32 {
        read(spec, context.timeline, "state").map_or(0, |spec| declare(&spec, context.timeline).0)
    }
    fn counter(text: Text, unit: Text) -> u32 { context.timeline.counter(&from_c(text), &from_c(unit)).0 }
    fn name(text: Text) -> u32 { context.timeline.name(&from_c(text)).0 }
    fn communicator(text: Text, ranks: *const u32, count: usize) -> u32 {
        context.timeline.communicator(&from_c(text), slice(ranks, count)).0
    }
    fn location(parent: u32, kind: u32, text: Text) -> u32 {
        let Some(&kind) = LOCATION_KINDS.get(kind as usize) else {
            context.timeline.fail(&format!("declared a location of the unknown kind {kind}"));
            return 0;
        };
        context.timeline.location(Location(parent), kind, &from_c(text)).0
    }
    fn label(place: u32, text: Text) { context.timeline.label(Location(place), &from_c(text)) }
    fn end_location(at: At) { context.timeline.end_location(at) }
    fn push(at: At, id: u32, values: *const RawValue, count: usize) {
        match count {
            0 => context.timeline.push(at, State(id)),
            _ => context.timeline.push_with(at, State(id), &args(values, count)),
        }
    }
    fn pop(at: At) { context.timeline.pop(at) }
    fn leave(at: At, id: u32) { context.timeline.leave(at, State(id)) }
    fn replace(at: At, id: u32) { context.timeline.replace(at, State(id)) }
    fn top(place: u32) -> i64 { context.timeline.top(Location(place)).map_or(-1, |top| top.0.into()) }
    fn span_begin(at: At, id: u32, values: *const RawValue, count: usize) -> u64 {
        context.timeline.span_begin(at, State(id), &args(values, count)).0
    }
    fn span_end(time: u64, id: u64) { context.timeline.span_end(time, Span(id)) }
    fn instant(at: At, id: u32, values: *const RawValue, count: usize) {
        context.timeline.instant(at, Name(id), &args(values, count))
    }
    fn set(at: At, id: u32, number: f64) { context.timeline.set(at, Counter(id), number) }
    fn add(at: At, id: u32, number: f64) { context.timeline.add(at, Counter(id), number) }
    fn arrow_begin(at: At, id: u32, key: u64) { context.timeline.arrow_begin(at, Name(id), key) }
    fn arrow_end(at: At, id: u32, key: u64) { context.timeline.arrow_end(at, Name(id), key) }
    fn fact(at: At, raw: *const RawFact) {
        let Some(raw) = read(raw, context.timeline, "fact") else { return };
        match raw.decode() {
            Some(decoded) => context.timeline.fact(at, decoded),
            None => context.timeline.fail(&format!("reported a fact whose kind ({}) or detail is unknown", raw.kind)),
        }
    }
    fn hold(at: At) -> u32 { context.timeline.hold(at).0 }
    fn release(id: u32) { context.timeline.release(Hold(id)) }
    fn anomaly(kind: Text, advice: Text) { context.timeline.anomaly(&from_c(kind), &from_c(advice)) }
    fn table(raw: *const RawTable) {
        if let Some(raw) = read(raw, context.timeline, "table") {
            context.timeline.table(table_from(&raw));
        }
    }
    fn process_number(place: u32) -> u32 { context.timeline.process_number(Location(place)) }
    fn symbol(address: u64) -> Text {
        let text = context.timeline.symbol(address);
        context.answer(text)
    }
    fn setting(text: Text) -> Text {
        let text = context.timeline.setting(&from_c(text));
        context.answer(text)
    }
    fn fail(cause: Text) { context.timeline.fail(&from_c(cause)) }
    fn stack(caller: u32, function: u32) -> u32 { context.timeline.stack(Stack(caller), State(function)).0 }
}
