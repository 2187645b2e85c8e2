//! The tables of a database, as slices and commands.

use super::names::{copy_name, member, rank_and_size, role_of_region};
use crate::profile::{Event, Profiles, Role, TrackId, TrackKind, What, names};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tracemill_formats::shared::damage::INCOMPLETE_ROW;
use tracemill_formats::shared::database::{Cell, Database, Lookup};
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};
use tracemill_sdk::Operation;

const LONGEST_FROM_ZERO: i64 = 10_000_000_000;
const METADATA: &str = "rocpd_metadata";
const SCHEMA_VERSION: &str = "3";
/// A database may combine several processes, each with a set of tables.
const MOST_SETS: usize = 4096;

const UNREAD_ROW: Anomaly = Anomaly {
    kind: "unread_row",
    advice: "Of a rocpd database, allocations and hardware counters are not read, and were skipped. Counters make kernels run one at a time, so profile without them to see how the run overlaps.",
};

pub fn is_database(file: &InputFile) -> bool {
    Database::open(file).is_ok_and(|database| !database.endings_of_tables(METADATA).is_empty())
}

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    let database = Database::open(file)?;
    let refuse = |cause: &str| Err(file.error(Place::WholeFile, cause));
    if database.has("rocpd_op") && database.has("rocpd_api") {
        return refuse("this is a .rpd file of the rocmProfileData tools, which is not read; record with rocprofv3");
    }
    let mut requests = Vec::new();
    let suffixes = database.endings_of_tables(METADATA);
    profiles.limit(suffixes.len(), MOST_SETS, "sets of tables");
    profiles.check(file, Place::WholeFile)?;
    for suffix in suffixes {
        let mut tables = Tables {
            file,
            database: &database,
            suffix,
            profiles,
            strings: Default::default(),
            processes: Default::default(),
            tids: Default::default(),
            threads: Default::default(),
            gpus: Default::default(),
            streams: Default::default(),
            requests: &mut requests,
            name_bytes: 0,
            rows: 0,
        };
        tables.check_version()?;
        tables.read_definitions()?;
        let has_calls = tables.read_regions()?;
        tables.read_marks()?;
        tables.read_commands(has_calls)?;
        tables.count_unread()?;
    }
    profiles.end_file(file, 0)?;
    name_collectives(profiles, requests);
    Ok(())
}

/// A call of RCCL that asks for some communication. Field order is sort order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    process: usize,
    time: i64,
    operation: Operation,
}

/// RCCL's kernels have no telling names, so each takes the operation of the last call before its launch.
fn name_collectives(profiles: &mut Profiles, mut requests: Vec<Request>) {
    requests.sort_unstable();
    for (index, process) in profiles.processes.iter_mut().enumerate() {
        for kernel in process.collectives.iter_mut().filter(|kernel| kernel.operation == Operation::Other) {
            let earlier = requests.partition_point(|call| (call.process, Some(call.time)) <= (index, kernel.launched));
            if let Some(call) = requests[..earlier].last().filter(|call| call.process == index) {
                kernel.operation = call.operation;
            }
        }
    }
}

/// The maps are by the ids of rows.
struct Tables<'a> {
    file: &'a InputFile,
    database: &'a Database<'a>,
    /// It ends the name of each table.
    suffix: &'a str,
    profiles: &'a mut Profiles,
    strings: FxHashMap<i64, Rc<str>>,
    processes: FxHashMap<i64, usize>,
    /// The system's id of each thread, or its name.
    tids: FxHashMap<i64, Rc<str>>,
    threads: FxHashMap<(usize, i64), TrackId>,
    gpus: FxHashMap<i64, i64>,
    streams: FxHashMap<(usize, i64, i64), TrackId>,
    requests: &'a mut Vec<Request>,
    name_bytes: usize,
    rows: u64,
}

impl Tables<'_> {
    fn table(&self, name: &str) -> String {
        format!("rocpd_{name}{}", self.suffix)
    }

    fn rows<const N: usize>(
        &mut self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut(&mut Self, [Cell; N]),
    ) -> Result<(), ReadError> {
        let (database, events) = (self.database, self.table("event"));
        let needs_event = columns.iter().any(|column| column.starts_with('.'));
        let lookup = needs_event.then_some(Lookup { table: &events, by: "event_id" });
        database.for_each_row_with(&self.table(table), lookup, columns, |cells| {
            visit(self, cells);
            self.profiles.check(self.file, Place::WholeFile)
        })
    }

    fn check_version(&mut self) -> Result<(), ReadError> {
        let mut version = String::from("none");
        self.rows("metadata", ["tag", "value"], |_, [tag, value]| {
            if tag.text().is_some_and(|tag| tag == "schema_version") {
                let text = value.text().map(String::from).or(value.integer().map(|number| number.to_string()));
                version = text.unwrap_or_default().chars().take(20).collect();
            }
        })?;
        if version.split('.').next() != Some(SCHEMA_VERSION) {
            let cause = format!(
                "the version of its schema is {version}, and only {SCHEMA_VERSION} is read; convert it with `rocpd convert -f pftrace`"
            );
            return Err(self.file.error(Place::WholeFile, cause));
        }
        Ok(())
    }

    /// Counts a text that is kept in memory.
    fn keep(&mut self, text: &str, count: usize) -> Rc<str> {
        self.name_bytes += text.len();
        self.profiles.limit(count, limits::NAMES, "distinct names");
        self.profiles.limit(self.name_bytes, limits::ALL_NAME_BYTES, "bytes in all names");
        text.into()
    }

    fn read_definitions(&mut self) -> Result<(), ReadError> {
        self.rows("string", ["id", "string"], |tables, [id, text]| {
            let text = tables.keep(&text.text().unwrap_or_default(), tables.strings.len());
            tables.strings.extend(id.integer().map(|id| (id, text)));
        })?;
        let mut hosts = FxHashMap::default();
        self.rows("info_node", ["id", "hostname"], |tables, [id, name]| {
            hosts.insert(id.integer(), tables.keep(&name.text().unwrap_or_default(), hosts.len()));
        })?;
        self.rows("info_process", ["id", "nid", "pid", "environment"], |tables, [id, node, pid, environment]| {
            let index = tables.process(id);
            let process = &mut tables.profiles.processes[index];
            process.pid = pid.integer().or(process.pid);
            process.info.label = format!("pid {}", process.pid.unwrap_or(0));
            process.info.host =
                hosts.get(&node.integer()).map_or(String::new(), |host| host.chars().take(255).collect());
            if let Some((rank, size)) = environment.text().and_then(|text| rank_and_size(&text)) {
                (process.info.rank, process.world_size) = (Some(rank), size);
            }
        })?;
        self.rows("info_thread", ["id", "tid", "name"], |tables, [id, tid, name]| {
            let name = name.text().filter(|name| !name.is_empty()).map(String::from);
            if let Some((id, label)) = id.integer().zip(name.or(tid.integer().map(|tid| tid.to_string()))) {
                let label = tables.keep(&label, tables.tids.len());
                tables.tids.insert(id, label);
            }
        })?;
        self.rows("info_agent", ["id", "type", "type_index"], |tables, [id, kind, index]| {
            let is_gpu = kind.text().is_some_and(|kind| kind == "GPU");
            tables.gpus.extend(id.integer().zip(index.integer()).filter(|_| is_gpu));
            tables.profiles.limit(tables.gpus.len(), limits::LOCATIONS, "locations");
        })
    }

    fn string(&self, id: Cell) -> Rc<str> {
        id.integer().and_then(|id| self.strings.get(&id)).cloned().unwrap_or_default()
    }

    fn process(&mut self, id: Cell) -> usize {
        *self.processes.entry(id.integer().unwrap_or(0)).or_insert_with(|| {
            let index = self.profiles.add_process(self.file);
            let process = &mut self.profiles.processes[index];
            (process.pid, process.is_rank_guessed) = (id.integer(), true);
            index
        })
    }

    fn thread(&mut self, pid: Cell, tid: Cell) -> Option<TrackId> {
        let (process, tid) = (self.process(pid), tid.integer()?);
        Some(*self.threads.entry((process, tid)).or_insert_with(|| {
            let label = self.tids.get(&tid).map_or(tid.to_string(), |label| label.to_string());
            self.profiles.add_track(process, TrackKind::Thread, label)
        }))
    }

    /// `what` is only called for a row that can be used. Says whether it was one.
    fn add(
        &mut self,
        track: Option<TrackId>,
        times: [Cell; 2],
        name: &str,
        what: impl FnOnce(&mut Profiles, TrackId) -> What,
    ) -> bool {
        let (Some(track), [Some(time), Some(end)]) = (track, times.map(Cell::integer)) else { return self.skip() };
        // The clock counts from the machine's start, so this start was never set.
        let is_unset = time == 0 && end > LONGEST_FROM_ZERO;
        if time < 0 || is_unset || end < time || end > LATEST_TIME {
            return self.skip();
        }
        self.rows += 1;
        let (name, what) = (self.profiles.text(name), what(self.profiles, track));
        self.profiles.add(Event { track, time, end, position: self.rows, name, what, arguments: Vec::new() });
        true
    }

    fn skip(&mut self) -> bool {
        self.profiles.count(INCOMPLETE_ROW, self.file, Place::WholeFile);
        false
    }

    /// Says whether any is a call that launches.
    fn read_regions(&mut self) -> Result<bool, ReadError> {
        let mut has_calls = false;
        let mut roles = FxHashMap::default();
        let columns = ["start", "end", "pid", "tid", "name_id", ".category_id", ".stack_id", ".extdata"];
        self.rows("region", columns, |tables, [start, end, pid, tid, name_id, category_id, call, details]| {
            let (track, name, category) = (tables.thread(pid, tid), tables.string(name_id), tables.string(category_id));
            if category.starts_with("MARKER") {
                // A range bears the name of the function that made it.
                let text = details.text().and_then(|details| member(&details, "message"));
                let text = text.as_deref().unwrap_or(&name);
                let is_span = name.starts_with("roctxProcessRange") || name.starts_with("roctxRangeStart");
                let what = if is_span { What::Span } else { What::Slice(role_of_region(&category, text, None)) };
                tables.add(track, [start, end], text, |_, _| what);
                return;
            }
            if category.starts_with("RCCL") {
                tables.note_request(pid, start, &name);
            }
            let known = roles.entry((category_id.integer(), name_id.integer()));
            let role = known.or_insert_with(|| role_of_region(&category, &name, Some(0))).of_call(call.unsigned());
            tables.profiles.limit(roles.len(), limits::NAMES, "distinct names");
            has_calls |=
                tables.add(track, [start, end], &name, |_, _| What::Slice(role)) && matches!(role, Role::Launch { .. });
        })?;
        Ok(has_calls)
    }

    fn note_request(&mut self, pid: Cell, start: Cell, call: &str) {
        let operation = names::operation(call);
        if let Some(time) =
            start.integer().filter(|_| operation != Operation::Other || matches!(call, "ncclSend" | "ncclRecv"))
        {
            let process = self.process(pid);
            self.requests.push(Request { process, time, operation });
            self.profiles.limit(self.requests.len(), limits::OPEN_THINGS, "parts of collectives");
        }
    }

    /// Marks, and calls of no length.
    fn read_marks(&mut self) -> Result<(), ReadError> {
        let mut tracks = FxHashMap::default();
        self.rows("track", ["id", "pid", "tid", "name_id"], |tables, [id, pid, tid, name]| {
            tracks.insert(id.integer(), (tables.thread(pid, tid), tables.string(name)));
            tables.profiles.limit(tracks.len(), limits::LOCATIONS, "tracks");
        })?;
        self.rows(
            "sample",
            ["timestamp", "track_id", ".category_id", ".extdata"],
            |tables, [time, id, category, details]| {
                let (track, name) = tracks.get(&id.integer()).cloned().unwrap_or_default();
                let name = if name.is_empty() { tables.string(category) } else { name };
                let text = details.text().and_then(|details| member(&details, "message"));
                tables.add(track, [time, time], text.as_deref().unwrap_or(&name), |_, _| What::Instant);
            },
        )
    }

    fn queue(&mut self, pid: Cell, agent: i64, (kind, number): (&str, i64)) -> TrackId {
        let process = self.process(pid);
        // A hardware queue may have the number of a stream.
        let key = (process, agent, if kind == "stream" { number } else { !number });
        *self.streams.entry(key).or_insert_with(|| {
            let device = self.gpus.get(&agent).map_or(format!("agent {agent}"), |index| format!("GPU {index}"));
            self.profiles.stream(process, &device, &format!("{kind} {number}"))
        })
    }

    fn read_commands(&mut self, has_calls: bool) -> Result<(), ReadError> {
        let mut kernels = FxHashMap::default();
        self.rows(
            "info_kernel_symbol",
            ["id", "kernel_name", "display_name", "extdata"],
            |tables, [id, mangled, whole, details]| {
                let short = details.text().and_then(|details| member(&details, "truncated_kernel_name"));
                let name = short.map(Into::into).or(whole.text().filter(|name| !name.is_empty())).or(mangled.text());
                let name = name.unwrap_or("kernel".into());
                kernels.insert(
                    id.integer(),
                    tables.keep(name.trim_end_matches(".kd").trim_end_matches(" [clone .kd]"), kernels.len()),
                );
            },
        )?;
        // Without HIP every stream is 0, and only the hardware's queues tell commands apart.
        let mut has_streams = has_calls;
        if !has_calls {
            self.rows("kernel_dispatch", ["stream_id"], |_, [stream]| has_streams |= stream.integer() > Some(0))?;
        }
        let columns = ["start", "end", "pid", "agent_id", "stream_id", "queue_id", "kernel_id", ".stack_id"];
        self.rows("kernel_dispatch", columns, |tables, [start, end, pid, agent, stream, queue, kernel, call]| {
            let (kind, number) = if has_streams { ("stream", stream) } else { ("queue", queue) };
            let track = agent.integer().map(|agent| tables.queue(pid, agent, (kind, number.integer().unwrap_or(0))));
            let name = kernels.get(&kernel.integer()).map_or("kernel", |name| name);
            let launch = call.unsigned().filter(|&call| has_calls && call != 0);
            tables.add(track, [start, end], name, |profiles, track| profiles.command(track, name, launch, None));
        })?;
        let columns =
            ["start", "end", "pid", "dst_agent_id", "src_agent_id", "stream_id", "name_id", "size", ".stack_id"];
        self.rows("memory_copy", columns, |tables, [start, end, pid, to, from, stream, kind, bytes, call]| {
            let name = copy_name(&tables.string(kind));
            let agent = [to, from].into_iter().filter_map(Cell::integer).find(|agent| tables.gpus.contains_key(agent));
            let launch = call.unsigned().filter(|&call| has_calls && call != 0);
            match agent {
                Some(agent) => {
                    let track = tables.queue(pid, agent, ("stream", stream.integer().unwrap_or(0)));
                    let command =
                        |profiles: &mut Profiles, track| profiles.command(track, name, launch, bytes.unsigned());
                    tables.add(Some(track), [start, end], name, command);
                }
                // No GPU takes part in it.
                None => {
                    let process = tables.process(pid);
                    let track = tables.profiles.device(process, "host copies");
                    tables.add(Some(track), [start, end], name, |_, _| What::Span);
                }
            }
        })
    }

    fn count_unread(&mut self) -> Result<(), ReadError> {
        for table in ["memory_allocate", "pmc_event"] {
            self.rows(table, ["id"], |tables, _| tables.profiles.count(UNREAD_ROW, tables.file, Place::WholeFile))?;
        }
        Ok(())
    }
}
