//! Presents a Rust [`Writer`] as a C one. No panic crosses the boundary.

use super::export::{attempt, copy_of, destroy, remember_panics};
use super::*;
use crate::Location;
use crate::timeline::Sealed;
use crate::writing::{Frame, LocationInfo, Output, Path, Record, Writer};

/// Makes a [`Writer`](crate::writing::Writer) a plugin of a `cdylib` crate.
///
/// A panic in the writer ends the run with an error that names it.
#[macro_export]
macro_rules! export_writer {
    ($writer:ty) => {
        // The name is that of a symbol which tracemill looks for, so nothing else has it.
        #[unsafe(no_mangle)]
        extern "C" fn tracemill_writer_entry() -> *const $crate::abi::RawWriter {
            $crate::abi::writer_descriptor::<$writer>()
        }
    };
}

/// It is never freed: the host may use it while the library is loaded.
pub fn writer_descriptor<W: Writer>() -> *const RawWriter {
    remember_panics();
    Box::leak(Box::new(RawWriter {
        abi_major: MAJOR,
        size: size_of::<RawWriter>() as u32,
        name: to_c(W::NAME).into_raw(),
        summary: to_c(W::SUMMARY).into_raw(),
        extension: to_c(W::EXTENSION).into_raw(),
        is_binary: W::IS_BINARY.into(),
        wants_paths: W::WANTS_PATHS.into(),
        create: Some(create::<W>),
        record: Some(record::<W>),
        finish: Some(finish::<W>),
        destroy: Some(destroy::<W>),
    }))
}

/// The output of the call in progress. Every host that has writers has all of its functions.
struct RemoteOutput<'a>(&'a RawOutput);

impl Sealed for RemoteOutput<'_> {}

impl std::io::Write for RemoteOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        // SAFETY: there are that many bytes.
        unsafe { (self.0.write)(self.0, bytes.as_ptr().cast(), bytes.len()) };
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn class_of(number: u32) -> Class {
    CLASSES.get(number as usize).copied().unwrap_or(Class::Work)
}

impl Output for RemoteOutput<'_> {
    fn location(&mut self, location: Location) -> Option<LocationInfo> {
        // SAFETY: the output is the host's own.
        let answer = unsafe { (self.0.location)(self.0, location.0) };
        let raw = (!answer.is_null()).then(|| copy_of(answer))?;
        Some(LocationInfo {
            kind: *LOCATION_KINDS.get(raw.kind as usize)?,
            parent: Location(raw.parent),
            process: raw.process,
            number: raw.number,
            // SAFETY: the name lasts until the next question, and is copied at once.
            name: unsafe { from_c(raw.name) }.into_owned(),
        })
    }

    fn frame(&mut self, path: Path) -> Option<Frame> {
        // SAFETY: the output is the host's own.
        let answer = unsafe { (self.0.frame)(self.0, path.0) };
        let raw = (!answer.is_null()).then(|| copy_of(answer))?;
        // SAFETY: the name lasts as long as the writer.
        let name = unsafe { from_c(raw.name) }.into_owned();
        Some(Frame { caller: Path(raw.caller), name, class: class_of(raw.class) })
    }
}

/// Only the callbacks below use it, with the output that they are passed.
fn writing<T>(
    output: *const RawOutput,
    action: impl FnOnce(&mut dyn Output) -> crate::reading::Result<T>,
) -> Option<T> {
    // SAFETY: the host passes an output that is valid for the call.
    let output = unsafe { &*output };
    // SAFETY: the string outlives the call.
    attempt(|| action(&mut RemoteOutput(output))).map_err(|cause| unsafe { (output.fail)(output, cause.as_ptr()) }).ok()
}

extern "C" fn create<W: Writer>(output: *const RawOutput) -> *mut c_void {
    writing(output, W::new).map_or(std::ptr::null_mut(), |writer| Box::into_raw(Box::new(writer)).cast())
}

extern "C" fn record<W: Writer>(writer: *mut c_void, output: *const RawOutput, raw: *const RawRecord) {
    // SAFETY: the host passes what `create` returned, which is null or a `W`.
    let Some(writer) = (unsafe { writer.cast::<W>().as_mut() }) else { return };
    let raw = copy_of(raw);
    let Some(&kind) = RECORD_KINDS.get(raw.kind.wrapping_sub(1) as usize) else { return };
    let record = Record {
        kind,
        time: raw.time,
        location: Location(raw.location),
        peer: Location(raw.peer),
        // SAFETY: the name lasts as long as the writer.
        name: unsafe { from_c(raw.name) },
        class: class_of(raw.class),
        path: Path(raw.path),
        id: raw.id,
        start: raw.start,
        own_time: raw.own_time,
        bytes: raw.bytes,
        value: raw.value,
    };
    writing(output, |output| writer.record(&record, output));
}

extern "C" fn finish<W: Writer>(writer: *mut c_void, output: *const RawOutput) {
    // SAFETY: the host passes what `create` returned, which is null or a `W`.
    if let Some(writer) = unsafe { writer.cast::<W>().as_mut() } {
        writing(output, |output| writer.finish(output));
    }
}
