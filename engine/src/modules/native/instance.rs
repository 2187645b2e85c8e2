//! A plugin during one pass.

use super::host::HostFunctions;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use tracemill_sdk::abi::{self, Callback, RawEvent, RawModule, RawProcess};
use tracemill_sdk::*;

/// The memory that a plugin asked for, for each thread or each process.
#[derive(Default)]
pub struct States(PerLocation<Vec<u128>>);

impl States {
    #[inline]
    pub fn of(&mut self, location: Location, bytes: usize) -> *mut c_void {
        if bytes == 0 {
            return null_mut();
        }
        let state = self.0.of(location);
        state.resize(bytes.div_ceil(size_of::<u128>()), 0);
        state.as_mut_ptr().cast()
    }
}

pub struct Instance {
    raw: &'static RawModule,
    own: *mut c_void,
    functions: HostFunctions,
    states: States,
    processes: FxHashMap<Location, RawProcess>,
}

#[inline]
pub fn raw_event(event: &Event) -> RawEvent {
    RawEvent {
        size: size_of::<RawEvent>() as u32,
        process: event.process.0,
        at: event.at,
        code: event.code,
        tid: event.tid,
        bytes: event.payload.bytes.as_ptr(),
        length: event.payload.bytes.len(),
        encoding: abi::number_of(&abi::ENCODINGS, event.payload.encoding) as u8,
        word_size: event.payload.word_size,
        big_endian: event.payload.big_endian.into(),
        thread_state: null_mut(),
        process_state: null_mut(),
    }
}

impl Instance {
    pub fn create(raw: &'static RawModule, timeline: &mut dyn Timeline) -> Self {
        let mut functions = HostFunctions::new();
        // SAFETY: the host is valid for the call, as the header promises.
        let own = raw.create.map_or(null_mut(), |create| functions.lend(timeline, |host| unsafe { create(host) }));
        Self { raw, own, functions, states: States::default(), processes: FxHashMap::default() }
    }

    #[inline]
    fn call<T>(&mut self, callback: Callback<T>, timeline: &mut dyn Timeline, subject: &T) {
        if let Some(callback) = callback {
            // SAFETY: `own` came from this plugin's `create`, and the rest is valid for the call.
            self.functions.lend(timeline, |host| unsafe { callback(self.own, host, subject) });
        }
    }

    #[inline]
    fn call_with_event(&mut self, callback: Callback<RawEvent>, event: &Event, timeline: &mut dyn Timeline) {
        let thread_state = self.states.of(event.at.location, self.raw.thread_state_size);
        let process_state = self.states.of(event.process, self.raw.process_state_size);
        self.call(callback, timeline, &RawEvent { thread_state, process_state, ..raw_event(event) });
    }
}

impl tracemill_modules::Handler for Instance {
    fn on_process_start(&mut self, process: &Process, timeline: &mut dyn Timeline) {
        let raw = RawProcess {
            size: size_of::<RawProcess>() as u32,
            container: abi::number_of(&abi::CONTAINER, process.container) + 1,
            at: process.at,
            rank: process.rank.map_or(-1, i64::from),
            dialect: process.dialect,
            process_state: self.states.of(process.at.location, self.raw.process_state_size),
        };
        self.processes.insert(process.at.location, raw);
        self.call(self.raw.process_start, timeline, &raw);
    }

    fn on_thread_start(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        if self.raw.thread_start.is_some() {
            self.call_with_event(self.raw.thread_start, event, timeline);
        }
    }

    fn on_event(&mut self, event: &Event, timeline: &mut dyn Timeline) {
        self.call_with_event(self.raw.event, event, timeline);
    }

    fn on_process_end(&mut self, at: At, timeline: &mut dyn Timeline) {
        if let Some(process) = self.processes.remove(&at.location) {
            self.call(self.raw.process_end, timeline, &RawProcess { at, ..process });
        }
    }

    fn on_finish(&mut self, timeline: &mut dyn Timeline) {
        if let Some(finish) = self.raw.finish {
            // SAFETY: `own` came from this plugin's `create`, and the host is valid for the call.
            self.functions.lend(timeline, |host| unsafe { finish(self.own, host) });
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.raw.destroy {
            // SAFETY: `own` came from this plugin's `create`, and is not used again.
            unsafe { destroy(self.own) }
        }
    }
}
