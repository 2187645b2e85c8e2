//! The tables of an export, as slices and commands.

use crate::profile::{Event, Profiles, Role, TrackId, TrackKind, What, names};
use rustc_hash::FxHashMap;
use tracemill_formats::shared::damage::INCOMPLETE_ROW;
use tracemill_formats::shared::database::{Cell, Database};
use tracemill_model::limits::LATEST_TIME;
use tracemill_model::{InputFile, Place, ReadError, limits};

/// The class of rows that repeat a call, to give its backtrace.
const BACKTRACE: i64 = 67;
const NO_STREAM: i64 = u32::MAX as i64;
const NVTX_MARK: i64 = 34;
const NVTX_THREAD_NAME: i64 = 39;
const NVTX_PUSH_POP: i64 = 59;
const NVTX_START_END: i64 = 60;
/// A global id ends in 24 bits each of pid and tid.
const ID_BITS: u32 = 24;
const ID_MASK: i64 = (1 << ID_BITS) - 1;

/// A database that cannot be opened counts too, so that reading it says why.
pub fn is_export(file: &InputFile) -> bool {
    Database::open(file).map_or(true, |database| database.has("StringIds"))
}

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    let database = Database::open(file)?;
    let mut strings = FxHashMap::default();
    let mut bytes = 0;
    database.for_each_row("StringIds", ["id", "value"], |[id, value]| {
        let value = value.text().unwrap_or_default();
        bytes += value.len();
        strings.extend(id.integer().map(|id| (id, value.into_owned())));
        profiles.limit(strings.len(), limits::NAMES, "distinct names");
        profiles.limit(bytes, limits::ALL_NAME_BYTES, "bytes in all names");
        profiles.check(file, Place::WholeFile)
    })?;
    let mut export = Export {
        file,
        profiles,
        strings: &strings,
        processes: Default::default(),
        threads: Default::default(),
        streams: Default::default(),
        rows: 0,
    };
    export.commands(&database)?;
    export.synchronizations(&database)?;
    export.ranges(&database)?;
    export.calls(&database)?;
    export.mpi_calls(&database)?;
    export.system_calls(&database)?;
    export.labels(&database)?;
    export.communicators(&database)?;
    export.session(&database)?;
    profiles.end_file(file, 0)
}

pub(super) struct Export<'a> {
    file: &'a InputFile,
    pub profiles: &'a mut Profiles,
    strings: &'a FxHashMap<i64, String>,
    processes: FxHashMap<i64, usize>,
    threads: FxHashMap<i64, TrackId>,
    streams: FxHashMap<(usize, i64, Option<i64>), TrackId>,
    rows: u64,
}

/// `cudaLaunchKernel`, from `cudaLaunchKernel_ptsz_v7000`.
fn without_version(mut call: &str) -> &str {
    while let Some((start, suffix)) = call.rsplit_once('_')
        && (matches!(suffix, "ptsz" | "ptds")
            || suffix.strip_prefix('v').is_some_and(|version| version.parse::<u32>().is_ok()))
    {
        call = start;
    }
    call
}

/// A sleep or a read of a file is the program's own doing, as it is in a recording.
fn role_of_system_call(name: &str) -> Role {
    let waits = ["poll", "wait", "select", "futex", "join", "lock", "accept"].iter().any(|word| name.contains(word));
    let is_file_access = !name.starts_with("pthread_") && (name.contains("read") || name.contains("write"));
    if name.contains("sleep") || is_file_access {
        Role::Work
    } else if waits && !["try", "unlock", "clock_get"].iter().any(|word| name.contains(word)) {
        Role::Wait
    } else {
        Role::Runtime
    }
}

fn copy_name(kind: Option<i64>) -> &'static str {
    match kind {
        Some(1 | 11) => "Memcpy HtoD",
        Some(2 | 12) => "Memcpy DtoH",
        Some(8 | 13) => "Memcpy DtoD",
        Some(9) => "Memcpy HtoH",
        Some(10) => "Memcpy PtoP",
        _ => "Memcpy",
    }
}

impl<'a> Export<'a> {
    pub fn string(&self, id: Cell) -> Option<&'a str> {
        self.strings.get(&id.integer()?).map(String::as_str)
    }

    pub fn process(&mut self, global_id: i64) -> usize {
        *self.processes.entry(global_id >> ID_BITS).or_insert_with(|| {
            let process = self.profiles.add_process(self.file);
            let pid = (global_id >> ID_BITS) & ID_MASK;
            self.profiles.processes[process].info.label = format!("pid {pid}");
            self.profiles.processes[process].pid = Some(pid);
            process
        })
    }

    pub fn thread(&mut self, global_id: i64) -> TrackId {
        let process = self.process(global_id);
        let new = || self.profiles.add_track(process, TrackKind::Thread, (global_id & ID_MASK).to_string());
        *self.threads.entry(global_id).or_insert_with(new)
    }

    /// The start, the end and the global id of a row, if it has them.
    pub fn usable(&mut self, cells: [Cell; 3]) -> Option<[i64; 3]> {
        match cells.map(Cell::integer) {
            [Some(time), Some(end), Some(id)] if -LATEST_TIME <= time && time <= end && end <= LATEST_TIME => {
                Some([time, end, id])
            }
            _ => {
                self.profiles.count(INCOMPLETE_ROW, self.file, Place::WholeFile);
                None
            }
        }
    }

    pub fn add(&mut self, track: TrackId, [time, end]: [i64; 2], name: &str, what: What) -> Result<(), ReadError> {
        self.rows += 1;
        let name = self.profiles.text(name);
        self.profiles.add(Event { track, time, end, position: self.rows, name, what, arguments: Vec::new() });
        self.profiles.check(self.file, Place::WholeFile)
    }

    fn add_on_thread(&mut self, cells: [Cell; 3], name: &str, what: What) -> Result<(), ReadError> {
        let Some([time, end, thread]) = self.usable(cells) else { return Ok(()) };
        let track = self.thread(thread);
        self.add(track, [time, end], name, what)
    }

    fn commands(&mut self, database: &Database) -> Result<(), ReadError> {
        let columns =
            ["start", "end", "globalPid", "deviceId", "streamId", "correlationId", "shortName", "bytes", "copyKind"];
        for table in ["KERNEL", "GRAPH_TRACE", "MEMCPY", "MEMSET"] {
            database.for_each_row(&format!("CUPTI_ACTIVITY_KIND_{table}"), columns, |cells| {
                let [time, end, pid, device, stream, launch, name, bytes, copy_kind] = cells;
                let Some([time, end, pid]) = self.usable([time, end, pid]) else { return Ok(()) };
                let name = match table {
                    "KERNEL" => self.string(name).unwrap_or("kernel"),
                    "GRAPH_TRACE" => "CUDA graph",
                    "MEMCPY" => copy_name(copy_kind.integer()),
                    _ => "Memset",
                };
                let track = self.stream_or_device(pid, device, stream.integer().or(Some(0)));
                // The driver moves the pages of managed memory by itself, and gives those copies the id 0.
                let launch = launch.unsigned().filter(|&launch| launch != 0);
                let what = self.profiles.command(track, name, launch, bytes.unsigned());
                self.add(track, [time, end], name, what)
            })?;
        }
        Ok(())
    }

    fn stream_or_device(&mut self, pid: i64, device: Cell, stream: Option<i64>) -> TrackId {
        let process = self.process(pid);
        let device = device.integer().unwrap_or(0);
        *self.streams.entry((process, device, stream)).or_insert_with(|| match stream {
            Some(stream) => self.profiles.stream(process, &format!("GPU {device}"), &format!("stream {stream}")),
            None => self.profiles.device(process, &format!("GPU {device}")),
        })
    }

    /// A row's type is wrong in some versions. It only has an effect if the name of its call says that it waits.
    fn synchronizations(&mut self, database: &Database) -> Result<(), ReadError> {
        let columns = ["start", "globalPid", "deviceId", "streamId", "correlationId"];
        database.for_each_row("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", columns, |[time, pid, device, stream, call]| {
            let Some(([time, _, pid], call)) = self.usable([time, time, pid]).zip(call.unsigned()) else {
                return Ok(());
            };
            let track = self.stream_or_device(pid, device, stream.integer().filter(|&stream| stream != NO_STREAM));
            self.add(track, [time, time], "", What::AwaitedBy(call))
        })
    }

    fn ranges(&mut self, database: &Database) -> Result<(), ReadError> {
        let columns = ["start", "end", "globalTid", "eventType", "text", "textId"];
        database.for_each_row("NVTX_EVENTS", columns, |[time, end, thread, kind, text, text_id]| {
            let text = text.text().or(self.string(text_id).map(Into::into)).unwrap_or_default();
            // PyTorch adds numbers that would give each range a name of its own.
            let has_arguments = text.contains(" = ");
            let name = text.split(", ").next().filter(|_| has_arguments).unwrap_or(&text);
            match kind.integer() {
                Some(NVTX_MARK) => self.add_on_thread([time, time, thread], name, What::Instant),
                Some(NVTX_START_END) => self.add_on_thread([time, end, thread], name, What::Span),
                Some(NVTX_PUSH_POP) => {
                    self.add_on_thread([time, end, thread], name, What::Slice(names::role_of_range(name)))
                }
                _ => Ok(()),
            }
        })
    }

    fn calls(&mut self, database: &Database) -> Result<(), ReadError> {
        let columns = ["start", "end", "globalTid", "nameId", "correlationId", "eventClass"];
        database.for_each_row("CUPTI_ACTIVITY_KIND_RUNTIME", columns, |[time, end, thread, name, launch, class]| {
            if class.integer() == Some(BACKTRACE) {
                return Ok(());
            }
            let name = without_version(self.string(name).unwrap_or_default());
            self.add_on_thread([time, end, thread], name, What::Slice(names::role_of_call(name, launch.unsigned())))
        })?;
        for table in ["CUBLAS_EVENTS", "CUDNN_EVENTS"] {
            database.for_each_row(table, ["start", "end", "globalTid", "nameId"], |[time, end, thread, name]| {
                let name = self.string(name).unwrap_or_default();
                self.add_on_thread([time, end, thread], name, What::Slice(Role::Runtime))
            })?;
        }
        Ok(())
    }

    /// Only on threads that do something else too: the driver's own sit in `poll` all their life.
    fn system_calls(&mut self, database: &Database) -> Result<(), ReadError> {
        let keeps_all = self.threads.is_empty();
        database.for_each_row("OSRT_API", ["start", "end", "globalTid", "nameId"], |[time, end, thread, name]| {
            if !keeps_all && thread.integer().is_none_or(|thread| !self.threads.contains_key(&thread)) {
                return Ok(());
            }
            let name = self.string(name).unwrap_or_default();
            self.add_on_thread([time, end, thread], name, What::Slice(role_of_system_call(name)))
        })
    }

    fn name_thread(&mut self, thread: Cell, name: Option<&str>) {
        let Some((&track, name)) = thread.integer().and_then(|thread| self.threads.get(&thread)).zip(name) else {
            return;
        };
        let track = self.profiles.track(track);
        track.label = name.into();
        let process = track.process;
        self.set_rank(process, name.strip_prefix("MPI Rank ").and_then(|rank| rank.trim().parse().ok()));
    }

    fn set_rank(&mut self, process: usize, rank: Option<u32>) {
        let known = &mut self.profiles.processes[process].info.rank;
        *known = rank.or(*known);
    }

    fn labels(&mut self, database: &Database) -> Result<(), ReadError> {
        database.for_each_row("ThreadNames", ["globalTid", "nameId"], |[thread, name]| {
            self.name_thread(thread, self.string(name));
            Ok(())
        })?;
        database.for_each_row(
            "NVTX_EVENTS",
            ["globalTid", "eventType", "text", "textId"],
            |[thread, kind, text, text_id]| {
                if kind.integer() == Some(NVTX_THREAD_NAME) {
                    self.name_thread(thread, text.text().as_deref().or(self.string(text_id)));
                }
                Ok(())
            },
        )?;
        database.for_each_row("MPI_RANKS", ["globalTid", "rank"], |[thread, rank]| {
            if let Some(&process) = thread.integer().and_then(|thread| self.processes.get(&(thread >> ID_BITS))) {
                self.set_rank(process, rank.integer().and_then(|rank| rank.try_into().ok()));
            }
            Ok(())
        })
    }

    /// The host, and the wall clock's time when the session began.
    fn session(&mut self, database: &Database) -> Result<(), ReadError> {
        let setting = |table: &str, wanted: &str| {
            let mut found = String::new();
            database.for_each_row(table, ["name", "value"], |[name, value]| {
                if name.text().is_some_and(|name| name == wanted) {
                    found = value.text().unwrap_or_default().into();
                }
                Ok(())
            })?;
            Ok::<_, ReadError>(found)
        };
        let host = setting("TARGET_INFO_SYSTEM_ENV", "Hostname")?;
        let is_absolute = setting("META_DATA_EXPORT", "EXPORT_PARAM_TIME_NORMALIZE")? == "true";
        let mut base = 0;
        database.for_each_row("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |[start]| {
            base = start.integer().filter(|start| !is_absolute && (0..=LATEST_TIME).contains(start)).unwrap_or(0);
            Ok(())
        })?;
        for process in &mut self.profiles.processes {
            process.base = base;
            process.info.host.clone_from(&host);
        }
        Ok(())
    }
}
