//! Writes small EZTrace runs, event by event.

use super::Sandbox;
use super::codes::*;
use super::fxt::Fxt;
use std::io::Cursor;
use std::path::PathBuf;

pub const WORLD: u64 = 0x77;
pub const ANY: u64 = u64::MAX;
pub const MAIN: u64 = 1;

/// The events of one process, in any order.
#[derive(Clone, Default)]
pub struct Script(pub Vec<(u64, u64, u64, Vec<u64>)>);

impl Script {
    pub fn on(&mut self, tid: u64, time: u64, code: u64, params: &[u64]) -> &mut Self {
        self.0.push((time, tid, code, params.to_vec()));
        self
    }

    /// An event of the main thread.
    pub fn at(&mut self, time: u64, code: u64, params: &[u64]) -> &mut Self {
        self.on(MAIN, time, code, params)
    }

    /// A rank that finishes `MPI_Init` at this time.
    pub fn rank(rank: u64, size: u64, time: u64) -> Self {
        let mut script = Self::default();
        script.at(time, MPI_INIT, &[rank, size, ANY, ANY, 0]).at(
            time,
            MPI_PREDEFINED_COMMUNICATORS,
            &[WORLD, WORLD + 1],
        );
        script
    }

    pub fn send(&mut self, (begin, end): (u64, u64), to: u64, tag: u64, bytes: u64) -> &mut Self {
        self.at(begin, MPI_SEND_BEGIN, &[bytes, to, tag, WORLD]).at(end, MPI_SEND_END, &[to, tag, WORLD])
    }

    pub fn receive(&mut self, (begin, end): (u64, u64), from: u64, tag: u64) -> &mut Self {
        self.at(begin, MPI_RECV_BEGIN, &[9999, from, tag, WORLD]).at(end, MPI_RECV_END, &[9999, from, tag, WORLD])
    }

    /// `code` is that of the collective's begin. The ranks in its record are not used.
    pub fn collective(&mut self, (begin, end): (u64, u64), code: u64, root: u64) -> &mut Self {
        self.at(begin, code, &[WORLD, 0, 0, 8, root]).at(end, collective_end(code), &[WORLD, 0, 0])
    }

    pub fn bytes(&self, host: &str, symbols: &[(u64, &str)]) -> Vec<u8> {
        let mut events = self.0.clone();
        events.sort_by_key(|event| event.0);
        let mut trace = Fxt::start(Cursor::new(Vec::new()), host, symbols);
        events.iter().for_each(|(time, tid, code, params)| {
            trace.event(*time, *tid, *code, params);
        });
        trace.close().into_inner()
    }

    pub fn save(&self, sandbox: &Sandbox, name: &str) -> PathBuf {
        sandbox.write(name, self.bytes("node", &[]))
    }
}

/// Writes a file for each process, each from a machine of its own, into the folder `run`.
pub fn save_run(sandbox: &Sandbox, processes: &[Script]) {
    for (index, script) in processes.iter().enumerate() {
        sandbox.write(&format!("run/{index}.bin"), script.bytes(&format!("node{index}"), &[]));
    }
}
