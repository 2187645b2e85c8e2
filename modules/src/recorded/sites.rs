//! The names that the recorder found for a process's code addresses.

use super::call_path::{Function, Role, WaitUse};
use super::python;
use rustc_hash::{FxHashMap, FxHashSet};
use tracemill_codes::libraries::is_in_library;
use tracemill_codes::sampling::runtime;
use tracemill_sdk::*;

#[derive(Default)]
struct Site {
    name: String,
    file: String,
    line: u32,
    object: String,
    /// The first site of this name and object. Threads that race each number an address.
    original: u64,
    /// By the start of their names. After a tail call, one address can stand for a region and a task.
    states: Vec<(&'static str, State)>,
}

#[derive(Default)]
pub struct Sites {
    by_id: FxHashMap<u64, Site>,
    originals: FxHashMap<(String, String), u64>,
    /// The names of regions and tasks. In a stripped object, nothing else tells their bodies.
    bodies: FxHashSet<String>,
    has_python: bool,
}

impl Sites {
    pub fn define(&mut self, mut params: Params) -> Option<()> {
        let id = params.word()?;
        let line = params.word()? as u32;
        let [name, file, object] = [(); 3].map(|()| params.text().into_owned());
        self.has_python |= object == runtime::PYTHON;
        let original = *self.originals.entry((name.clone(), object.clone())).or_insert(id);
        self.by_id.insert(id, Site { name, file, line, object, original, states: Vec::new() });
        Some(())
    }

    #[inline]
    pub fn function(&mut self, id: u64, timeline: &mut dyn Timeline) -> State {
        self.state(id, StateSpec::new("", Class::Work), timeline)
    }

    pub fn in_stack(&mut self, id: u64, timeline: &mut dyn Timeline) -> Function {
        const C_LIBRARY: [&str; 4] = ["libc.so", "libc-2.", "ld-linux", "ld-2."];
        const OPENMP_RUNTIMES: [&str; 5] = ["libgomp", "libomp.", "libomp-", "libiomp", "libnvomp"];
        const MPI: [&str; 4] = ["libmpi.", "libmpi_", "libmpifort", "libmpich"];
        const OUTLINED: [&str; 3] = ["._omp_fn.", ".omp_outlined", ".omp_task_entry"];
        // Those of Rust's library, of parking_lot and of abseil. The last waits for a condition in the same function.
        const LOCK_PATHS: [&str; 7] = [
            "lock_contended",
            "RwLock::read_contended",
            "RwLock::write_contended",
            "RawMutex::lock_slow",
            "RawRwLock::lock_exclusive_slow",
            "RawRwLock::lock_shared_slow",
            "Mutex::Block",
        ];
        // By these, C++ calls a function that it was given.
        const INVOKERS: [&str; 3] = ["__invoke", "_M_invoke", "__thread_proxy"];
        const CONDITIONS: [&str; 2] = ["Mutex::Await", "Mutex::LockWhen"];
        if let Some(site) = self.by_id.get(&id).filter(|site| site.object == runtime::PYTHON) {
            let (role, wait_use) = (python::role(&site.file, &site.name), python::wait_use(&site.file, &site.name));
            let is_library = is_in_library(&site.name, &site.file, &site.object);
            let state = match role {
                Role::OneOfMany => timeline.state(&StateSpec::new("import", Class::Work).object(runtime::PYTHON)),
                _ => self.function(id, timeline),
            };
            return Function { wait_use: Some(wait_use), is_library, is_python: true, ..Function::new(state, role) };
        }
        let state = self.function(id, timeline);
        let site = self.by_id.entry(id).or_default();
        let object = site.object.rsplit('/').next().unwrap_or_default();
        let is_in = |libraries: &[&str]| libraries.iter().any(|start| object.starts_with(start));
        let is_library = is_in_library(&site.name, &site.file, &site.object);
        let role = match () {
            // The interpreter finds its thread's state by this, at every turn.
            () if self.has_python && site.name == "__tls_get_addr" => Role::Plumbing,
            () if site.name == "(generated code)" || (object == runtime::JAVA && site.name == "Interpreter") => {
                Role::OneOfMany
            }
            () if is_library && INVOKERS.iter().any(|mark| site.name.contains(mark)) => Role::Plumbing,
            () if is_in(&C_LIBRARY) => Role::CLibrary,
            () if is_in(&OPENMP_RUNTIMES) => Role::OpenMpRuntime,
            () if is_in(&MPI) => Role::Mpi,
            () if self.bodies.contains(&site.name) || OUTLINED.iter().any(|mark| site.name.contains(mark)) => {
                Role::Outlined
            }
            () if site.name.starts_with("node::") && site.name.contains("PlatformWorkerThread") => {
                Role::Service("V8Worker")
            }
            () => Role::Program,
        };
        let is_named = |marks: &[&str]| marks.iter().any(|mark| site.name.contains(mark));
        let wait_use =
            is_named(&LOCK_PATHS).then_some(WaitUse::Lock).or(is_named(&CONDITIONS).then_some(WaitUse::Condition));
        Function { wait_use, is_library, ..Function::new(state, role) }
    }

    pub fn file(&self, id: u64) -> Option<&str> {
        self.by_id.get(&id).map(|site| site.file.as_str())
    }

    /// The state `like`, with the site's name after its own, and the site's place in the source.
    #[inline]
    pub fn state(&mut self, id: u64, like: StateSpec<'static>, timeline: &mut dyn Timeline) -> State {
        let site = self.by_id.entry(id).or_insert_with(|| {
            // A runtime may give no address, which is site 0.
            if id != 0 {
                super::damage::undefined(timeline);
            }
            Site { name: "(unknown)".into(), original: id, ..Site::default() }
        });
        if let Some(&(_, state)) = site.states.iter().find(|known| known.0 == like.name) {
            return state;
        }
        let name = format!("{} {}", like.name, site.name);
        let mut spec = like.source(&site.file, site.line).object(&site.object);
        spec.name = name.trim_start();
        let state = timeline.state(&spec);
        site.states.push((like.name, state));
        if !like.name.is_empty() {
            self.bodies.insert(site.name.clone());
        }
        state
    }

    /// The name of the function or the variable at a site, if the symbols kept that.
    pub fn name(&self, id: u64) -> Option<&str> {
        self.by_id.get(&id).map(|site| site.name.as_str())
    }

    /// The identity of a critical section, and its name in the source if the symbols kept that.
    pub fn critical_section(&self, id: u64) -> (u64, Option<&str>) {
        self.by_id.get(&id).map_or((id, None), |site| (site.original, site.name.strip_prefix(".gomp_critical_user_")))
    }
}
