//! Whether this process is being recorded, and the clock that it reads.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use crate::shared::clock::{self, Scale};
use crate::shared::part::{self, Head, Session, ShortText};
use crate::shared::{identity, launchers, status};
use crate::system::files::{self, File};
use crate::system::maps::PATH_SIZE;
use crate::system::{environment, memory, signals, sys};

/// The kinds of events that are being recorded. The kernel clears this page in every child, so one
/// that was made behind `fork`'s back does not write into its parent's chunks.
#[repr(align(4096))]
struct Active(AtomicU64);

struct Settings {
    /// The folder, and after it the name of this process's part.
    path: [u8; PATH_SIZE],
    folder_length: usize,
    scale: Option<Scale>,
}

struct SettingsCell(UnsafeCell<Settings>);

// SAFETY: the settings are written before `ACTIVE` lets any hook read them, or in a child with one thread.
unsafe impl Sync for SettingsCell {}

static ACTIVE: Active = Active(AtomicU64::new(0));
static SETTINGS: SettingsCell =
    SettingsCell(UnsafeCell::new(Settings { path: [0; PATH_SIZE], folder_length: 0, scale: None }));
static HAS_TRIED_TO_JOIN: AtomicBool = AtomicBool::new(false);
static HAS_WITHDRAWN: AtomicBool = AtomicBool::new(false);
static SESSION: AtomicPtr<Session> = AtomicPtr::new(null_mut());
static STARTED: AtomicU64 = AtomicU64::new(0);
static PID: AtomicU64 = AtomicU64::new(0);
static PARENT: AtomicU64 = AtomicU64::new(0);
static EARLIER_TIME: AtomicU64 = AtomicU64::new(0);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// These are as in [`Head`]. Our constructor sets them, and a child inherits them.
pub static IS_SAMPLED: AtomicBool = AtomicBool::new(false);
pub static COMMAND: ShortText = ShortText::new();
pub static FIRST_FILE: ShortText = ShortText::new();

/// Whether any of these kinds of events is being recorded.
#[inline]
pub fn records(kinds: u64) -> bool {
    match ACTIVE.0.load(Acquire) {
        // Another library's constructor can call a hook before ours has run.
        0 => !HAS_TRIED_TO_JOIN.load(Relaxed) && join_session() & kinds != 0,
        active => active & kinds != 0,
    }
}

pub fn stop() {
    ACTIVE.0.store(0, Relaxed);
}

/// Stops for good, in the children that `fork` makes too. Hooks then make no system calls of their own accord.
pub fn withdraw() {
    HAS_WITHDRAWN.store(true, Relaxed);
    stop();
}

pub fn has_withdrawn() -> bool {
    HAS_WITHDRAWN.load(Relaxed)
}

/// Whether hooks may change what they keep for the process. The child of a `vfork` runs on its parent's memory.
pub fn is_in_charge() -> bool {
    !has_withdrawn() && sys::getpid() as u64 == pid()
}

fn settings() -> &'static Settings {
    // SAFETY: see `SettingsCell`.
    unsafe { &*SETTINGS.0.get() }
}

/// The time, once [`records`] has said yes.
#[inline]
pub fn now() -> u64 {
    settings().scale.as_ref().map_or_else(clock::kernel_time, Scale::now)
}

pub fn session() -> Option<&'static Session> {
    // SAFETY: a session that was published is never unmapped.
    unsafe { SESSION.load(Acquire).as_ref() }
}

/// Asks the launcher to tell the user something. The program's own output is not ours to write to.
pub fn notify(notice: u64) {
    if let Some(session) = session() {
        session.notices.fetch_or(notice, Relaxed);
    }
}

/// Writes who this process is. Its id comes last, since that marks the head as whole.
pub fn describe(head: &Head) {
    head.started.store(started(), Relaxed);
    head.parent.store(PARENT.load(Relaxed), Relaxed);
    head.earlier_time.store(EARLIER_TIME.load(Relaxed), Relaxed);
    head.is_forked.store(IS_FORKED.load(Relaxed).into(), Relaxed);
    head.is_sampled.store(IS_SAMPLED.load(Relaxed).into(), Relaxed);
    head.command.set(&COMMAND.get());
    head.first_file.set(&FIRST_FILE.get());
    super::resources::describe(head);
    head.pid.store(pid(), Relaxed);
}

/// Whether this is the process that `record` started.
pub fn is_program() -> bool {
    session().is_some_and(|session| sys::getppid() as u64 == session.launcher.load(Relaxed))
}

pub fn cpu_time() -> u64 {
    const PROCESS_CLOCK: i32 = 2;
    clock::read(PROCESS_CLOCK)
}

pub fn started() -> u64 {
    STARTED.load(Relaxed)
}

/// The id that the process had when it started. The child of a `vfork` has another.
pub fn pid() -> u64 {
    PID.load(Relaxed)
}

pub fn part_path() -> &'static CStr {
    CStr::from_bytes_until_nul(&settings().path).unwrap_or_default()
}

/// The folder of the recording.
pub fn folder() -> &'static [u8] {
    &settings().path[..settings().folder_length]
}

/// Gives the kinds to record. A thread that loses the race for this does not wait, and records nothing meanwhile.
#[cold]
fn join_session() -> u64 {
    const WIPE_ON_FORK: usize = 18;
    if environment::current().is_null() || HAS_TRIED_TO_JOIN.swap(true, Relaxed) {
        return 0;
    }
    // SAFETY: only one thread gets here, and no hook reads the settings yet.
    let settings = unsafe { &mut *SETTINGS.0.get() };
    let Some(session) = settings.open_session() else { return 0 };
    // So far we have made only the kinds of system calls that the loader makes.
    if files::with_process_status(status::system_call_filters).is_ok_and(|it| it > session.filters.load(Relaxed)) {
        session.notices.fetch_or(part::notice::IN_SANDBOX, Relaxed);
        withdraw();
        signals::forbid_calls();
        return 0;
    }
    signals::uninterrupted(|| {
        SESSION.store(core::ptr::from_ref(session).cast_mut(), Release);
        settings.scale = Scale::from_words(session.scale.each_ref().map(|word| word.load(Relaxed)));
        if memory::page_size() == align_of::<Active>() {
            // SAFETY: the page holds nothing else.
            unsafe { memory::madvise(&raw const ACTIVE as *mut u8, size_of::<Active>(), WIPE_ON_FORK) };
        }
        // The launcher's own child began before the loader and the other constructors ran.
        begin(session, if is_program() { session.spawned.swap(0, Relaxed) } else { 0 })
    })
}

/// In the child of a `fork`.
pub fn begin_again() {
    if let Some(session) = session().filter(|_| !has_withdrawn()) {
        IS_FORKED.store(true, Relaxed);
        begin(session, 0);
    }
}

fn begin(session: &Session, spawned: u64) -> u64 {
    EARLIER_TIME.store(if spawned != 0 { 0 } else { cpu_time() }, Relaxed);
    let started = if spawned != 0 { spawned } else { now() };
    let pid = sys::getpid() as u64;
    STARTED.store(started, Relaxed);
    PID.store(pid, Relaxed);
    PARENT.store(sys::getppid() as u64, Relaxed);
    // SAFETY: see `SettingsCell`.
    let is_named = unsafe { &mut *SETTINGS.0.get() }.name_file(format_args!("{started:020}-{pid}.part")).is_some();
    // The threads of MPI's launchers are no part of the run.
    let is_launcher = launchers::role(environment::program_name()).is_some();
    let left_out = if is_launcher { !part::kind::OF_LAUNCHERS } else { 0 };
    let kinds = if is_named { session.kinds.load(Relaxed) & !left_out } else { 0 };
    ACTIVE.0.store(kinds, Release);
    kinds
}

impl Settings {
    fn name_file(&mut self, name: core::fmt::Arguments) -> Option<&CStr> {
        files::format_path(&mut self.path[self.folder_length..], format_args!("/{name}"))?;
        CStr::from_bytes_until_nul(&self.path).ok()
    }

    /// `None` on another host, to which an MPI launcher has passed our variables: its clock is another.
    fn open_session(&mut self) -> Option<&'static Session> {
        let folder = environment::variable(part::FOLDER_VARIABLE)?;
        self.path.get_mut(..folder.len())?.copy_from_slice(folder);
        self.folder_length = folder.len();
        let path = self.name_file(format_args!("{}", part::SESSION_FILE))?;
        let page = File::open(path, File::WRITABLE).ok()?.map(0, size_of::<Session>()).ok()?;
        // SAFETY: the launcher has written a session there, and it stays mapped.
        let session = unsafe { &*page.cast::<Session>() };
        let host = identity::host(|path, buffer| File::open(path, File::READ_ONLY).map_or(0, |file| file.read(buffer)));
        if host != session.host.load(Relaxed) {
            session.notices.fetch_or(part::notice::OTHER_HOST, Relaxed);
            return None;
        }
        Some(session)
    }
}
