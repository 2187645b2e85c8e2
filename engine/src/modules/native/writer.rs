//! A plugin that writes a format.

use super::name_and_summary;
use anyhow::{Result, bail, ensure};
use std::ffi::{CString, c_void};
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use tracemill_formats::{Opener, Writer};
use tracemill_model::{Catalog, Kind, PathId, Record, Sink, Summary, Wants};
use tracemill_sdk::abi::{self, RawFrame, RawLocation, RawOutput, RawRecord, RawWriter, Text};
use tracemill_sdk::writing::Kind as Seen;
use tracemill_sdk::{Location, State};

const BUFFER_BYTES: usize = 1 << 16;

pub struct WriterPlugin {
    /// As a row of the table of writers.
    pub format: &'static Writer,
    pub summary: String,
    /// The file that it came from.
    pub origin: String,
    raw: RawWriter,
}

// SAFETY: the descriptor is never changed, and the header allows a writer to be called from any thread.
unsafe impl Send for WriterPlugin {}
// SAFETY: as above.
unsafe impl Sync for WriterPlugin {}

impl WriterPlugin {
    pub fn new(raw: RawWriter, origin: &str) -> Result<Arc<Self>> {
        ensure!(raw.record.is_some(), "its writer has no `record` function, or no size");
        let (name, summary) = name_and_summary(raw.name, raw.summary)?;
        // SAFETY: the header requires it to last while the library is loaded.
        let extension = unsafe { abi::from_c(raw.extension) }.into_owned();
        if extension.is_empty() || extension.contains(['.', '/']) {
            bail!("its writer needs an extension, with no dot or slash in it");
        }
        // These stay for good, as the library does.
        let format = Box::leak(Box::new(Writer {
            name: name.leak(),
            extensions: vec![&*extension.leak()].leak(),
            recognize_own: |_| false,
            in_parts: None,
            opener: Opener::Plugin { is_text: raw.is_binary == 0 },
        }));
        Ok(Arc::new(Self { format, summary, origin: origin.into(), raw }))
    }

    pub fn open(self: &Arc<Self>, out: Box<dyn Write + Send>) -> io::Result<Box<dyn Sink>> {
        let output = Output {
            file: BufWriter::with_capacity(BUFFER_BYTES, out),
            failure: None,
            states: Vec::new(),
            names: Vec::new(),
            counters: Vec::new(),
            location: None,
            frame: None,
        };
        let mut writing = Writing { plugin: self.clone(), own: std::ptr::null_mut(), output };
        if let Some(create) = self.raw.create {
            // SAFETY: the output is valid for the call, as the header promises.
            writing.own = writing.output.lend(&Catalog::default(), |output| unsafe { create(output) });
        }
        writing.check(|| "at its start".into())?;
        Ok(Box::new(writing))
    }
}

impl std::fmt::Display for WriterPlugin {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({})", self.format.name, self.origin)
    }
}

enum Failure {
    File(io::Error),
    Plugin(String),
}

/// The file, and the C forms of what the plugin has asked about.
struct Output {
    file: BufWriter<Box<dyn Write + Send>>,
    failure: Option<Failure>,
    states: Vec<CString>,
    names: Vec<CString>,
    counters: Vec<CString>,
    location: Option<(RawLocation, CString)>,
    frame: Option<RawFrame>,
}

struct Context<'a> {
    output: &'a mut Output,
    catalog: &'a Catalog,
}

impl Output {
    fn learn_names(&mut self, catalog: &Catalog) {
        self.states.extend(catalog.states.iter().skip(self.states.len()).map(|state| abi::to_c(&state.name)));
        self.names.extend(catalog.names.iter().skip(self.names.len()).map(|name| abi::to_c(name)));
        self.counters.extend(catalog.counters.iter().skip(self.counters.len()).map(|counter| abi::to_c(&counter.name)));
    }

    /// Lends it to a plugin for one call.
    fn lend<T>(&mut self, catalog: &Catalog, call: impl FnOnce(&RawOutput) -> T) -> T {
        let mut context = Context { output: self, catalog };
        let context = (&raw mut context).cast();
        call(&RawOutput { size: size_of::<RawOutput>() as u32, context, write, location, frame, fail })
    }

    /// What a plugin sees of a record, if anything.
    fn view(&self, catalog: &Catalog, record: &Record, wants_paths: bool) -> Option<RawRecord> {
        let plain = |kind: Seen| RawRecord {
            size: size_of::<RawRecord>() as u32,
            kind: kind as u32,
            time: record.time,
            location: record.location.0,
            peer: 0,
            name: c"".as_ptr(),
            class: 0,
            path: 0,
            id: 0,
            start: 0,
            own_time: 0,
            bytes: 0,
            value: 0.0,
        };
        let of_state = |kind: Seen, state: State, path: PathId| RawRecord {
            name: self.states[state.index()].as_ptr(),
            class: abi::number_of(&abi::CLASSES, catalog[state].class),
            // Another sink may have asked for paths, and that must not change this one's output.
            path: if wants_paths { path.0 } else { 0 },
            ..plain(kind)
        };
        let tip = |kind: Seen, id: u64, peer: Location| RawRecord { id, peer: peer.0, ..plain(kind) };
        let text = |name: tracemill_sdk::Name| self.names[name.index()].as_ptr();
        Some(match record.kind {
            Kind::Begin => plain(Seen::Begin),
            Kind::End => plain(Seen::End),
            Kind::Enter { state, path, .. } => of_state(Seen::Enter, state, path),
            Kind::Leave { state, path, start, inner, .. } => {
                let own_time = record.time.saturating_sub(start).saturating_sub(inner);
                RawRecord { start, own_time, ..of_state(Seen::Leave, state, path) }
            }
            Kind::SpanBegin { id, state, .. } => {
                RawRecord { id: id.0, ..of_state(Seen::SpanBegin, state, PathId::ROOT) }
            }
            Kind::SpanEnd { id, state, start } => {
                RawRecord { id: id.0, start, ..of_state(Seen::SpanEnd, state, PathId::ROOT) }
            }
            Kind::Instant { name, .. } => RawRecord { name: text(name), ..plain(Seen::Instant) },
            Kind::Sample { counter, value } => {
                RawRecord { name: self.counters[counter.index()].as_ptr(), value, ..plain(Seen::Counter) }
            }
            Kind::ArrowBegin { id, name, to } => RawRecord { name: text(name), ..tip(Seen::ArrowBegin, id, to) },
            Kind::ArrowEnd { id, name, from } => RawRecord { name: text(name), ..tip(Seen::ArrowEnd, id, from) },
            Kind::Send { id, to, bytes, .. } => RawRecord { bytes, ..tip(Seen::Send, id, to) },
            Kind::Receive { id, from, bytes, .. } => RawRecord { bytes, ..tip(Seen::Receive, id, from) },
            Kind::StackSample { path, .. } if wants_paths => RawRecord { path: path.0, ..plain(Seen::Sample) },
            _ => return None,
        })
    }
}

/// # Safety
/// `raw` is what [`Output::lend`] passed to the call in progress.
unsafe fn context<'a>(raw: *const RawOutput) -> &'a mut Context<'a> {
    // SAFETY: the caller's promise.
    unsafe { &mut *(*raw).context.cast() }
}

unsafe extern "C" fn write(raw: *const RawOutput, bytes: *const c_void, length: usize) {
    // SAFETY: here and below, the header binds a plugin to pass the output of its call, and valid pointers.
    let (Context { output, .. }, bytes) = unsafe { (context(raw), abi::slice(bytes.cast::<u8>(), length)) };
    if output.failure.is_none() {
        output.failure = output.file.write_all(bytes).err().map(Failure::File);
    }
}

unsafe extern "C" fn location(raw: *const RawOutput, location: u32) -> *const RawLocation {
    // SAFETY: as above.
    let Context { output, catalog } = unsafe { context(raw) };
    let Some(info) = catalog.locations.get(location as usize) else { return std::ptr::null() };
    let name = abi::to_c(&info.announced_name);
    let answer = RawLocation {
        size: size_of::<RawLocation>() as u32,
        kind: abi::number_of(&abi::LOCATION_KINDS, info.kind),
        parent: info.parent.map_or(location, |parent| parent.0),
        process: info.process,
        number: info.number,
        name: name.as_ptr(),
    };
    &output.location.insert((answer, name)).0
}

unsafe extern "C" fn frame(raw: *const RawOutput, path: u32) -> *const RawFrame {
    // SAFETY: as above.
    let Context { output, catalog } = unsafe { context(raw) };
    let Some((state, caller)) = catalog.paths.get(path as usize).and_then(|path| Some((path.state?, path.parent)))
    else {
        return std::ptr::null();
    };
    output.frame.insert(RawFrame {
        size: size_of::<RawFrame>() as u32,
        caller: caller.0,
        name: output.states[state.index()].as_ptr(),
        class: abi::number_of(&abi::CLASSES, catalog[state].class),
    })
}

unsafe extern "C" fn fail(raw: *const RawOutput, cause: Text) {
    // SAFETY: as above.
    unsafe { context(raw).output.failure.get_or_insert(Failure::Plugin(abi::from_c(cause).into_owned())) };
}

struct Writing {
    plugin: Arc<WriterPlugin>,
    /// What the plugin's `create` returned.
    own: *mut c_void,
    output: Output,
}

// SAFETY: the header allows a writer's calls to come from any thread, and the other pointers are to the output's own text.
unsafe impl Send for Writing {}

impl Writing {
    fn check(&mut self, place: impl FnOnce() -> String) -> io::Result<()> {
        match self.output.failure.take() {
            None => Ok(()),
            Some(Failure::File(error)) => Err(error),
            Some(Failure::Plugin(cause)) => {
                Err(io::Error::other(format!("writer {}, {}: {cause}", self.plugin, place())))
            }
        }
    }
}

impl Sink for Writing {
    fn wants(&self) -> Wants {
        if self.plugin.raw.wants_paths == 0 { Wants::ARROWS } else { Wants::ARROWS.and(Wants::SAMPLES) }
    }

    fn write(&mut self, catalog: &Catalog, records: &[Record]) -> io::Result<()> {
        let Some(callback) = self.plugin.raw.record else { return Ok(()) };
        self.output.learn_names(catalog);
        for record in records {
            let Some(view) = self.output.view(catalog, record, self.plugin.raw.wants_paths != 0) else { continue };
            // SAFETY: `own` came from this plugin's `create`, and the rest is valid for the call.
            self.output.lend(catalog, |output| unsafe { callback(self.own, output, &view) });
            self.check(|| format!("at {} ns on {}", record.time, catalog[record.location].name))?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> io::Result<()> {
        self.output.learn_names(catalog);
        if let Some(finish) = self.plugin.raw.finish {
            let own = self.own;
            // SAFETY: `own` came from this plugin's `create`, and the output is valid for the call.
            self.output.lend(catalog, |output| unsafe { finish(own, output) });
        }
        self.check(|| "at its end".into())?;
        self.output.file.flush()
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        if let Some(destroy) = self.plugin.raw.destroy {
            // SAFETY: `own` came from this plugin's `create`, and is not used again.
            unsafe { destroy(self.own) }
        }
    }
}
