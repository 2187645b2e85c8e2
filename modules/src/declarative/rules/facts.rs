//! The element of each fact: its attributes, and how their values make the fact.

use tracemill_sdk::*;

/// The communicator that `<rank>` declares, and that a fact means if it names none.
pub const WORLD: &str = "world";

#[derive(Clone, Copy, PartialEq)]
pub enum Takes {
    /// A number, or a string parameter.
    Id,
    Number,
    Flag,
    LockKind,
    Operation,
    Purpose,
    State,
    Name,
    Stack,
    Communicator,
    Device,
    /// Of the device in the field before it.
    Queue,
    /// By its recorded id.
    Thread,
}

pub struct Field {
    pub name: &'static str,
    pub takes: Takes,
    pub is_required: bool,
}

pub struct FactForm {
    pub element: &'static str,
    pub fields: &'static [Field],
    /// Gives nothing if the process has no such communicator.
    pub build: fn(&Values) -> Option<Fact>,
}

#[derive(Clone, Copy)]
pub enum Given {
    Number(i128),
    LockKind(LockKind),
    Operation(Operation),
    Purpose(Purpose),
    State(State),
    Name(Name),
    Stack(Stack),
    Communicator(Communicator),
    Location(Location),
}

/// The fields of one fact, at one event.
pub struct Values<'a> {
    pub given: &'a [(&'static str, Given)],
    pub time: Nanos,
    pub world: Option<Communicator>,
    pub first_thread: Location,
}

/// The value of a field, if it was given and is of this variant.
macro_rules! given {
    ($values:expr, $name:expr, $variant:ident) => {
        $values.given.iter().find_map(|field| match *field {
            (name, Given::$variant(value)) if name == $name => Some(value),
            _ => None,
        })
    };
}

impl Values<'_> {
    fn optional(&self, name: &str) -> Option<u64> {
        given!(self, name, Number).map(|number| number as u64)
    }

    fn number(&self, name: &str) -> u64 {
        self.optional(name).unwrap_or(0)
    }

    fn flag(&self, name: &str) -> Option<bool> {
        self.optional(name).map(|number| number != 0)
    }

    /// A negative one stands for any, or for none.
    fn rank(&self, name: &str) -> Option<u32> {
        given!(self, name, Number).filter(|&rank| rank >= 0).map(|rank| rank.try_into().unwrap_or(u32::MAX))
    }

    fn lock_kind(&self) -> LockKind {
        given!(self, "kind", LockKind).unwrap_or(LockKind::Mutex)
    }

    fn operation(&self) -> Operation {
        given!(self, "operation", Operation).unwrap_or(Operation::Other)
    }

    fn communicator(&self) -> Option<Communicator> {
        given!(self, "communicator", Communicator).or(self.world)
    }

    fn envelope(&self, usual_tag: Option<i32>) -> Option<Envelope> {
        let tag = given!(self, "tag", Number).map_or(usual_tag, |tag| (tag >= 0).then_some(tag as i32));
        Some(Envelope { communicator: self.communicator()?, peer: self.rank("peer"), tag })
    }

    /// The inner `None` is a receive that says nothing of its message.
    fn envelope_if_given(&self) -> Option<Option<Envelope>> {
        let is_given = self.given.iter().any(|(name, _)| ENVELOPE_FIELDS.contains(name));
        if is_given { self.envelope(None).map(Some) } else { Some(None) }
    }

    /// The queue, or else the device.
    pub fn device(&self) -> Option<Location> {
        given!(self, "queue", Location).or(given!(self, "device", Location))
    }

    fn end(&self) -> Nanos {
        self.optional("end").unwrap_or(self.time.saturating_add(self.number("duration")))
    }

    fn command(&self) -> Option<Command> {
        let mut command = Command::new(given!(self, "state", State)?, self.end());
        command.kind = given!(self, "kind", Name);
        command.queued = self.optional("queued");
        command.submit = self.optional("submit");
        command.bytes = self.optional("bytes");
        command.device_start = self.optional("device-start");
        command.purpose = given!(self, "purpose", Purpose);
        command.launch = self.optional("launch");
        command.part = self.part();
        Some(command)
    }

    fn part(&self) -> Option<CollectivePart> {
        Some(CollectivePart { instance: self.optional("instance")?, members: self.rank("members")? })
    }

    fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        usage.cpu = self.number("cpu");
        usage.system = self.number("system");
        usage.preempted = self.number("preempted");
        usage.blocked = self.number("blocked");
        usage.page_faults = self.number("page-faults");
        usage
    }
}

const fn needs(name: &'static str, takes: Takes) -> Field {
    Field { name, takes, is_required: true }
}

const fn may(name: &'static str, takes: Takes) -> Field {
    Field { name, takes, is_required: false }
}

const fn form(element: &'static str, fields: &'static [Field], build: fn(&Values) -> Option<Fact>) -> FactForm {
    FactForm { element, fields, build }
}

pub const ENVELOPE_FIELDS: [&str; 3] = ["communicator", "peer", "tag"];

const COMMUNICATOR: Field = may("communicator", Takes::Communicator);
const TAG: Field = may("tag", Takes::Number);
const BYTES: Field = may("bytes", Takes::Number);
const OPERATION: Field = may("operation", Takes::Operation);
const ROOT: Field = may("root", Takes::Number);
const END: Field = may("end", Takes::Number);
const DURATION: Field = may("duration", Takes::Number);
const LAUNCH: Field = may("launch", Takes::Number);
const INSTANCE: Field = may("instance", Takes::Id);
const MEMBERS: Field = may("members", Takes::Number);
const RECEIVE: &[Field] = &[may("request", Takes::Id), COMMUNICATOR, may("peer", Takes::Number), TAG];
const TEAM: &[Field] = &[needs("team", Takes::Id)];
const THREAD: &[Field] = &[needs("thread", Takes::Id)];
const TASK: &[Field] = &[needs("task", Takes::Id)];
const OBJECT: &[Field] = &[needs("object", Takes::Id)];
const PARENT: &[Field] = &[needs("parent", Takes::Id)];
const LOCK: &[Field] = &[needs("lock", Takes::Id), may("kind", Takes::LockKind)];
const STACK: &[Field] = &[needs("stack", Takes::Stack)];

pub const FORMS: &[FactForm] = &[
    form("initialized", &[], |_| Some(Fact::Initialized)),
    form("finalizing", &[], |_| Some(Fact::Finalizing)),
    form(
        "send",
        &[
            may("request", Takes::Id),
            COMMUNICATOR,
            needs("peer", Takes::Number),
            TAG,
            BYTES,
            may("stamped-late", Takes::Flag),
        ],
        |values| {
            Some(Fact::Send {
                request: values.optional("request"),
                envelope: values.envelope(Some(0))?,
                bytes: values.number("bytes"),
                stamped_late: values.flag("stamped-late").unwrap_or(false),
            })
        },
    ),
    form("post", RECEIVE, |values| {
        Some(Fact::Post { request: values.optional("request"), envelope: values.envelope_if_given()? })
    }),
    form("complete", RECEIVE, |values| {
        Some(Fact::Complete { request: values.optional("request"), received: values.envelope_if_given()? })
    }),
    form("cancel", &[needs("request", Takes::Id)], |values| Some(Fact::Cancel { request: values.number("request") })),
    form("found", &[COMMUNICATOR, needs("peer", Takes::Number), TAG], |values| {
        Some(Fact::Found { envelope: values.envelope(None)? })
    }),
    form("collective", &[COMMUNICATOR, OPERATION, ROOT, BYTES], |values| {
        Some(Fact::Collective {
            communicator: values.communicator()?,
            operation: values.operation(),
            root: values.rank("root"),
            bytes: values.number("bytes"),
        })
    }),
    form("collective-start", &[needs("request", Takes::Id), COMMUNICATOR, OPERATION, ROOT, BYTES], |values| {
        Some(Fact::CollectiveStart {
            request: values.number("request"),
            communicator: values.communicator()?,
            operation: values.operation(),
            root: values.rank("root"),
            bytes: values.number("bytes"),
        })
    }),
    form("neighbour", &[COMMUNICATOR, needs("peer", Takes::Number)], |values| {
        Some(Fact::Neighbour { communicator: values.communicator()?, rank: values.rank("peer")? })
    }),
    form("fork", &[needs("team", Takes::Id), needs("region", Takes::State)], |values| {
        Some(Fact::Fork { team: values.number("team"), region: given!(values, "region", State)? })
    }),
    form("team-begin", &[needs("team", Takes::Id), may("size", Takes::Number)], |values| {
        Some(Fact::TeamBegin { team: values.number("team"), size: values.rank("size").unwrap_or(0) })
    }),
    form("team-end", TEAM, |values| Some(Fact::TeamEnd { team: values.number("team") })),
    form("join", TEAM, |values| Some(Fact::Join { team: values.number("team") })),
    form("team-barrier", TEAM, |values| Some(Fact::TeamBarrier { team: values.number("team") })),
    form("idle", &[may("primary", Takes::Thread)], |values| {
        Some(Fact::Idle { primary: given!(values, "primary", Location).unwrap_or(values.first_thread) })
    }),
    form("barrier", OBJECT, |values| Some(Fact::Barrier { object: values.number("object") })),
    form("thread-create", THREAD, |values| Some(Fact::ThreadCreate { thread: values.number("thread") })),
    form("thread-begin", THREAD, |values| Some(Fact::ThreadBegin { thread: values.number("thread") })),
    form("thread-join", THREAD, |values| Some(Fact::ThreadJoin { thread: values.number("thread") })),
    form("task-create", TASK, |values| Some(Fact::TaskCreate { task: values.number("task") })),
    form("task-begin", TASK, |values| Some(Fact::TaskBegin { task: values.number("task") })),
    form("task-end", &[may("finished", Takes::Flag)], |values| {
        Some(Fact::TaskEnd { finished: values.flag("finished").unwrap_or(true) })
    }),
    form("task-wait", &[may("descendants", Takes::Flag)], |values| {
        Some(Fact::TaskWait { descendants: values.flag("descendants").unwrap_or(false) })
    }),
    form("lock-wait", LOCK, |values| Some(Fact::LockWait { lock: values.number("lock"), kind: values.lock_kind() })),
    form("lock-acquire", LOCK, |values| {
        Some(Fact::LockAcquire { lock: values.number("lock"), kind: values.lock_kind() })
    }),
    form("lock-release", LOCK, |values| {
        Some(Fact::LockRelease { lock: values.number("lock"), kind: values.lock_kind() })
    }),
    form("lock-contended", LOCK, |values| {
        Some(Fact::LockContended { lock: values.number("lock"), kind: values.lock_kind() })
    }),
    form("lock-held", LOCK, |values| Some(Fact::LockHeld { lock: values.number("lock"), kind: values.lock_kind() })),
    form(
        "lock-name",
        &[needs("lock", Takes::Id), may("kind", Takes::LockKind), needs("name", Takes::Name)],
        |values| {
            Some(Fact::LockName {
                lock: values.number("lock"),
                kind: values.lock_kind(),
                name: given!(values, "name", Name)?,
            })
        },
    ),
    form("signal", &[needs("object", Takes::Id), may("broadcast", Takes::Flag)], |values| {
        Some(Fact::Signal { object: values.number("object"), broadcast: values.flag("broadcast").unwrap_or(false) })
    }),
    form("woken", OBJECT, |values| Some(Fact::Woken { object: values.number("object") })),
    form("shared-signal", &[needs("object", Takes::Id), may("until", Takes::Number)], |values| {
        Some(Fact::SharedSignal { object: values.number("object"), until: values.number("until") })
    }),
    form("shared-woken", &[needs("object", Takes::Id), may("by-latest", Takes::Flag)], |values| {
        Some(Fact::SharedWoken {
            object: values.number("object"),
            by_latest: values.flag("by-latest").unwrap_or(false),
        })
    }),
    form("process-create", PARENT, |values| Some(Fact::ProcessCreate { parent: values.number("parent") })),
    form("process-begin", PARENT, |values| Some(Fact::ProcessBegin { parent: values.number("parent") })),
    form(
        "command",
        &[
            needs("device", Takes::Device),
            needs("queue", Takes::Queue),
            needs("state", Takes::State),
            END,
            DURATION,
            may("kind", Takes::Name),
            may("queued", Takes::Number),
            may("submit", Takes::Number),
            BYTES,
            may("device-start", Takes::Number),
            may("purpose", Takes::Purpose),
            LAUNCH,
            INSTANCE,
            MEMBERS,
        ],
        |values| values.command().map(Fact::Command),
    ),
    form("device-wait", &[needs("device", Takes::Device), may("queue", Takes::Queue)], |values| {
        Some(Fact::DeviceWait { device: values.device()? })
    }),
    form("launch", &[needs("launch", Takes::Number)], |values| Some(Fact::Launch { launch: values.number("launch") })),
    form("dependency", &[needs("launch", Takes::Number), needs("after", Takes::Number)], |values| {
        Some(Fact::Dependency { launch: values.number("launch"), after: values.number("after") })
    }),
    form("host-collective", &[END, DURATION, LAUNCH, INSTANCE, MEMBERS], |values| {
        Some(Fact::HostCollective { end: values.end(), launch: values.optional("launch"), part: values.part() })
    }),
    form("step", &[needs("number", Takes::Number), END, DURATION], |values| {
        Some(Fact::Step { number: values.number("number"), end: values.end() })
    }),
    form("stopwatch", &[needs("running", Takes::Flag)], |values| {
        Some(Fact::Stopwatch { running: values.flag("running")? })
    }),
    form("sample", STACK, |values| Some(Fact::Sample { stack: given!(values, "stack", Stack)? })),
    form("at-line", &[needs("file", Takes::Name), needs("line", Takes::Number)], |values| {
        Some(Fact::AtLine { file: given!(values, "file", Name)?, line: values.number("line").try_into().ok()? })
    }),
    form(
        "in-kernel",
        &[needs("stack", Takes::Stack), may("time", Takes::Number), may("page-faults", Takes::Number)],
        |values| {
            let stack = given!(values, "stack", Stack)?;
            Some(Fact::InKernel { stack, time: values.number("time"), page_faults: values.number("page-faults") })
        },
    ),
    form("allowed-cpus", &[needs("list", Takes::Name)], |values| {
        Some(Fact::AllowedCpus { list: given!(values, "list", Name)? })
    }),
    form("peak-memory", &[needs("bytes", Takes::Number)], |values| {
        Some(Fact::PeakMemory { bytes: values.number("bytes") })
    }),
    form("called-from", STACK, |values| Some(Fact::CalledFrom { stack: given!(values, "stack", Stack)? })),
    form("blocked", &[needs("stack", Takes::Stack), needs("time", Takes::Number)], |values| {
        Some(Fact::Blocked { stack: given!(values, "stack", Stack)?, time: values.number("time") })
    }),
    form(
        "usage",
        &[
            may("cpu", Takes::Number),
            may("system", Takes::Number),
            may("preempted", Takes::Number),
            may("blocked", Takes::Number),
            may("page-faults", Takes::Number),
        ],
        |values| Some(Fact::Usage(values.usage())),
    ),
];
