//! Presents a Rust [`Module`] as a C one. No panic crosses the boundary.

use super::remote::Remote;
use super::*;
use crate::*;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

/// Makes a [`Module`](crate::Module) the plugin of a `cdylib` crate.
///
/// A panic in the module ends the run with an error that names it.
#[macro_export]
macro_rules! export_module {
    ($module:ty) => {
        // The name is that of the one symbol which tracemill looks for, so nothing else has it.
        #[unsafe(no_mangle)]
        extern "C" fn tracemill_module_entry() -> *const $crate::abi::RawModule {
            $crate::abi::descriptor::<$module>()
        }
    };
}

thread_local! {
    static LAST_PANIC: RefCell<CString> = RefCell::default();
}

fn last_panic() -> Text {
    LAST_PANIC.with_borrow(|text| text.as_ptr())
}

pub(super) fn remember_panics() {
    // A plugin has its own copy of the standard library, so this hook is only the plugin's.
    panic::set_hook(Box::new(|panic| LAST_PANIC.set(to_c(&panic.to_string().replace(":\n", ": ")))));
}

/// Gives the cause of an error or of a panic as text for the host.
pub(super) fn attempt<T>(action: impl FnOnce() -> reading::Result<T>) -> Result<T, CString> {
    match panic::catch_unwind(AssertUnwindSafe(action)) {
        Ok(outcome) => outcome.map_err(|cause| to_c(&cause.to_string())),
        Err(_) => Err(LAST_PANIC.with_borrow(CString::clone)),
    }
}

/// It is never freed: the host may use it while the library is loaded.
pub fn descriptor<M: Module>() -> *const RawModule {
    remember_panics();
    let Ok(description) = panic::catch_unwind(M::describe) else { return std::ptr::null() };
    let active = description.claims.iter().map(|claim| (&claim.codes, claim.containers, 0));
    let passive = description.passive.iter().flat_map(|codes| {
        let claims = description.claims.iter().filter(|claim| claim.codes.contains(codes.start()));
        claims.map(move |claim| (codes, claim.containers, 1))
    });
    let claims = Vec::from_iter(active.chain(passive).map(|(codes, containers, passive)| RawClaim {
        first: *codes.start(),
        last: *codes.end(),
        containers: number_of(&CONTAINERS, containers) + 1,
        passive,
    }));
    Box::leak(Box::new(RawModule {
        abi_major: MAJOR,
        size: size_of::<RawModule>() as u32,
        name: to_c(&description.name).into_raw(),
        summary: to_c(&description.summary).into_raw(),
        claim_count: claims.len(),
        claims: claims.leak().as_ptr(),
        thread_state_size: 0,
        process_state_size: 0,
        probe: Some(probe::<M>),
        create: Some(create::<M>),
        process_start: Some(process_start::<M>),
        thread_start: Some(thread_start::<M>),
        event: Some(event::<M>),
        process_end: Some(process_end::<M>),
        finish: Some(finish::<M>),
        destroy: Some(destroy::<M>),
        is_divisible: description.is_divisible.into(),
    }))
}

/// Only the callbacks below use it, with the host that they are passed.
#[inline]
fn catching_panics<T>(host: *const Host, action: impl FnOnce(&mut dyn Timeline) -> T) -> Option<T> {
    // SAFETY: the host is that of the call in progress.
    let mut timeline = unsafe { Remote::new(host) };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| action(&mut timeline)));
    outcome.map_err(|_| timeline.fail(&LAST_PANIC.with_borrow(|text| text.to_string_lossy().into_owned()))).ok()
}

/// Only callbacks use it, with the `self` that the host passes them.
#[inline]
pub(super) fn with<M>(module: *mut c_void, host: *const Host, action: impl FnOnce(&mut M, &mut dyn Timeline)) {
    // SAFETY: the host passes what `create` returned, which is null or an `M`, to one call at a time.
    if let Some(module) = unsafe { module.cast::<M>().as_mut() } {
        catching_panics(host, |timeline| action(module, timeline));
    }
}

/// Only callbacks use it, with a struct of plain data that the host gives them.
#[inline]
pub(super) fn copy_of<T>(raw: *const T) -> T {
    // SAFETY: each such struct starts with its size, and is valid as all zeros.
    unsafe { read_sized(raw, raw.cast::<u32>().read()) }
}

#[inline]
pub(super) fn event_of(raw: &RawEvent) -> Event<'_> {
    // SAFETY: the host's event has that many bytes, for as long as the event itself.
    let bytes = unsafe { slice(raw.bytes, raw.length) };
    let encoding = ENCODINGS.get(usize::from(raw.encoding)).copied().unwrap_or(Encoding::Raw);
    let payload = Payload::new(bytes, encoding, raw.word_size, raw.big_endian != 0);
    Event::new(raw.at, Location(raw.process), raw.code, raw.tid, payload)
}

extern "C" fn probe<M: Module>(event: *const RawEvent, findings: *mut RawProbe) {
    let event = copy_of(event);
    let mut raw = copy_of(findings);
    let mut probe = Probe {
        // SAFETY: the host's string lasts for this call.
        file_name: unsafe { from_c(raw.file_name) }.into_owned(),
        rank: raw.rank.try_into().ok(),
        group: raw.group,
        sync_time: Some(raw.sync_time).filter(|&time| time != 0),
        dialect: raw.dialect,
        wants_more: raw.wants_more != 0,
        origin: raw.origin,
        ..Probe::default()
    };
    if panic::catch_unwind(AssertUnwindSafe(|| M::probe(&event_of(&event), &mut probe))).is_err() {
        raw.error = last_panic();
    }
    raw.rank = probe.rank.map_or(-1, i64::from);
    raw.group = probe.group;
    raw.dialect = probe.dialect;
    raw.origin = probe.origin;
    raw.sync_time = probe.sync_time.unwrap_or(0);
    raw.wants_more = probe.wants_more.into();
    let shared = size_of::<RawProbe>().min(raw.size as usize);
    // SAFETY: both structs have that many bytes.
    unsafe { findings.cast::<u8>().copy_from_nonoverlapping((&raw const raw).cast(), shared) };
}

extern "C" fn create<M: Module>(host: *const Host) -> *mut c_void {
    catching_panics(host, M::new).map_or(std::ptr::null_mut(), |module| Box::into_raw(Box::new(module)).cast())
}

extern "C" fn process_start<M: Module>(module: *mut c_void, host: *const Host, raw: *const RawProcess) {
    let raw = copy_of(raw);
    let Some(&container) = CONTAINER.get(raw.container.wrapping_sub(1) as usize) else { return };
    let process = Process::new(raw.at.location, raw.at.time, container, raw.rank.try_into().ok(), raw.dialect);
    with(module, host, |module: &mut M, timeline| module.process_start(&process, timeline));
}

extern "C" fn thread_start<M: Module>(module: *mut c_void, host: *const Host, raw: *const RawEvent) {
    with(module, host, |module: &mut M, timeline| module.thread_start(&event_of(&copy_of(raw)), timeline));
}

extern "C" fn event<M: Module>(module: *mut c_void, host: *const Host, raw: *const RawEvent) {
    with(module, host, |module: &mut M, timeline| {
        module.event(&event_of(&copy_of(raw)), timeline).unwrap_or_else(|cause| timeline.fail(&cause.to_string()));
    });
}

extern "C" fn process_end<M: Module>(module: *mut c_void, host: *const Host, raw: *const RawProcess) {
    with(module, host, |module: &mut M, timeline| module.process_end(copy_of(raw).at, timeline));
}

extern "C" fn finish<M: Module>(module: *mut c_void, host: *const Host) {
    with(module, host, |module: &mut M, timeline| module.finish(timeline));
}

pub(super) extern "C" fn destroy<M>(module: *mut c_void) {
    if !module.is_null() {
        // SAFETY: it came from the box in `create`, and the host destroys it once.
        let module = unsafe { Box::from_raw(module.cast::<M>()) };
        // The pass is over, so a panic here can no longer make a result wrong.
        drop(panic::catch_unwind(AssertUnwindSafe(|| drop(module))));
    }
}
