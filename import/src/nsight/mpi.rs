//! The MPI tables of an export. A call has several rows if it has several requests, or both sends and receives.

use super::read::Export;
use crate::profile::{MpiCall, MpiCommunicator, MpiEnvelope, Role, Transmission, What, key_of, names};
use crate::roles;
use tracemill_formats::shared::database::{Cell, Database};
use tracemill_model::{ReadError, limits};

const TABLES: [&str; 4] = ["MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"];
const COLUMNS: [&str; 12] = [
    "start",
    "end",
    "globalTid",
    "textId",
    "nameId",
    "commUid",
    "commHandle",
    "remoteRank",
    "rootRank",
    "tag",
    "size",
    "requestHandle",
];

/// The arguments in one row.
struct Arguments {
    handle: u64,
    peer: Option<u32>,
    root: Option<u32>,
    tag: Option<i32>,
    bytes: u64,
    request: Option<u64>,
}

/// The rows of one call so far.
struct Call<'a> {
    thread: i64,
    time: i64,
    end: i64,
    name: &'a str,
    rows: Vec<Arguments>,
}

/// Handles are addresses, which SQLite may hold as negative numbers.
fn handle(cell: Cell) -> Option<u64> {
    cell.integer().map(i64::cast_unsigned)
}

/// A negative rank is a wildcard in one MPI and no process at all in another, so such a message is not followed.
fn rank(cell: Cell) -> Option<u32> {
    cell.integer()?.try_into().ok()
}

/// `call` is as [`roles::mpi_call`] gives it. `is_first` says that this is the call's first row.
fn meaning(call: &str, row: &Arguments, is_first: bool) -> Option<MpiCall> {
    let Arguments { handle, tag, bytes, request, root, .. } = *row;
    let is_immediate = call.starts_with('i');
    match call {
        _ if call.starts_with("start") => Some(MpiCall::Starts { request: request? }),
        _ if call.starts_with("wait") => Some(MpiCall::Completes { request: request? }),
        _ if call.contains("send") || call.contains("recv") => {
            let transmission = match () {
                () if call.ends_with("_init") => Transmission::Persistent { request: request? },
                () if is_immediate => Transmission::Immediate { request: request? },
                () => Transmission::Blocking,
            };
            let is_send = if call.contains("sendrecv") { is_first } else { call.contains("send") };
            Some(MpiCall::Message {
                is_send,
                envelope: MpiEnvelope { handle, peer: row.peer?, tag },
                bytes,
                transmission,
            })
        }
        _ => {
            let operation = roles::collective_of_call(if is_immediate { &call[1..] } else { call })?;
            let request = if is_immediate { Some(request?) } else { None };
            is_first.then_some(MpiCall::Collective { handle, operation, root, bytes, request })
        }
    }
}

impl<'a> Export<'a> {
    pub fn mpi_calls(&mut self, database: &Database) -> Result<(), ReadError> {
        for table in TABLES {
            let mut open = None::<Call>;
            database.for_each_row(table, COLUMNS, |cells| {
                let [time, end, thread, text, name, uid, own_handle, peer, root, tag, bytes, request] = cells;
                let Some([time, end, thread]) = self.usable([time, end, thread]) else { return Ok(()) };
                let is_another = |call: &mut Call| {
                    (call.thread, call.time) != (thread, time) || call.rows.len() >= limits::OPEN_THINGS
                };
                if let Some(call) = open.take_if(is_another) {
                    self.add_call(call)?;
                }
                let name = self.string(text).or(self.string(name)).unwrap_or_default();
                let call = open.get_or_insert(Call { thread, time, end, name, rows: Vec::new() });
                call.end = call.end.max(end);
                call.rows.push(Arguments {
                    handle: handle(uid).or(handle(own_handle)).unwrap_or(0),
                    peer: rank(peer),
                    root: rank(root),
                    tag: rank(tag).and_then(|tag| tag.try_into().ok()),
                    bytes: bytes.unsigned().unwrap_or(0),
                    request: handle(request),
                });
                Ok(())
            })?;
            if let Some(call) = open {
                self.add_call(call)?;
            }
        }
        Ok(())
    }

    fn add_call(&mut self, Call { thread, time, end, name, rows }: Call) -> Result<(), ReadError> {
        let track = self.thread(thread);
        let role = Some(names::role_of_function(name)).filter(|&role| role != Role::Work).unwrap_or(Role::Runtime);
        self.add(track, [time, end], name, What::Slice(role))?;
        let Some(call) = roles::mpi_call(name) else { return Ok(()) };
        let process = self.process(thread);
        for (position, row) in rows.iter().enumerate() {
            let Some(meaning) = meaning(&call, row, position == 0) else { continue };
            if matches!(meaning, MpiCall::Message { .. } | MpiCall::Collective { .. }) {
                let communicators = &mut self.profiles.processes[process].communicators;
                communicators.entry(row.handle).or_default();
                let count = communicators.len();
                self.profiles.limit(count, limits::NAMES, "communicators");
            }
            self.add(track, [time, time], "", What::Mpi(meaning))?;
        }
        Ok(())
    }

    /// Describes the communicators that the calls have used. The ranks must be known by now.
    pub fn communicators(&mut self, database: &Database) -> Result<(), ReadError> {
        let processes = &mut self.profiles.processes;
        let by_rank = rustc_hash::FxHashMap::from_iter(
            processes.iter().enumerate().map(|(index, process)| (process.info.rank, index)),
        );
        let columns = ["rank", "commHandle", "commUid", "groupRoot", "groupRootUid", "localRank", "size"];
        database.for_each_row(
            "MPI_COMMUNICATORS",
            columns,
            |[own, own_handle, uid, root, root_uid, local_rank, size]| {
                let by_root = root.integer().zip(root_uid.integer()).map(key_of);
                let described = MpiCommunicator {
                    identity: handle(uid).or(by_root),
                    local_rank: rank(local_rank),
                    size: rank(size),
                    name: None,
                };
                // A file of one rank need not say whose communicator it is.
                let index =
                    by_rank.get(&rank(own)).copied().or((rank(own).is_none() && processes.len() == 1).then_some(0));
                for used in [uid, own_handle].into_iter().filter_map(handle) {
                    if let Some(known) = index.and_then(|index| processes[index].communicators.get_mut(&used)) {
                        *known = described;
                    }
                }
                Ok(())
            },
        )
    }
}
