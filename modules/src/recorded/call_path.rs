//! A thread's latest stack, and the call path that it stands for.
//!
//! ```text
//! recorded   _start  __libc_start_main  main  solve         │  libgomp  solve._omp_fn.0  relax
//! path                                  main  solve  OpenMP region solve._omp_fn.0       relax
//! ```

use tracemill_codes::sampling::root;
use tracemill_sdk::*;

/// Far more than the recorder writes, with all that is inlined.
const MOST_FUNCTIONS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Function {
    pub state: State,
    pub role: Role,
    /// What it says of a futex or a semaphore that is waited for beneath it.
    pub wait_use: Option<WaitUse>,
    /// The file and the line that its frame is at.
    pub line: Option<(Name, u32)>,
    pub is_library: bool,
    pub is_python: bool,
}

impl Function {
    pub fn new(state: State, role: Role) -> Self {
        Self { state, role, wait_use: None, line: None, is_library: false, is_python: false }
    }

    fn is_programs_own(&self) -> bool {
        !self.is_library && matches!(self.role, Role::Program | Role::Outlined)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum WaitUse {
    Lock,
    Condition,
    /// It is a function of Python's, which only waits at a semaphore if it takes a lock.
    PythonLock,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Program,
    CLibrary,
    OpenMpRuntime,
    /// Part of MPI, such as the Fortran binding that leads to a recorded call.
    Mpi,
    /// The body of a region or a task, which has a state already.
    Outlined,
    /// Any number in a row show as one, as those do by which Python imports a module.
    OneOfMany,
    /// The frames up to this one only start a thread or a worker process.
    Start,
    /// It only leads to the program's own code.
    Plumbing,
    /// A thread with this frame serves a language's runtime, and that runtime would give it this name.
    Service(&'static str),
}

/// An OpenMP region or task that the thread is in.
#[derive(Clone, Copy)]
struct Scope {
    stack: Stack,
    /// The paths of the fork, and of the region's body.
    fork: Stack,
    region: Stack,
    /// The thread has finished the body, and may only run tasks.
    is_over: bool,
}

#[derive(Default)]
pub struct CallPath {
    /// Outermost first.
    functions: Vec<Function>,
    /// How many of them there are up to the end of each frame.
    frame_ends: Vec<usize>,
    /// The ids of those frames.
    frames: Vec<u32>,
    root: u8,
    /// It is that of the thread's calls, and not a sample's.
    holds: bool,
    scopes: Vec<Scope>,
    /// What its paths start with, outside any region.
    outermost: Option<Stack>,
    /// Each step of the path that was last worked out, and how many it shares with the one before.
    steps: Vec<(State, Stack)>,
    base: Option<Stack>,
    shared: usize,
}

impl CallPath {
    /// Says whether the thread had the frames that are to stay.
    pub fn begin_stack(&mut self, root: u8, kept: usize, holds: bool) -> bool {
        let is_whole = kept <= self.frame_ends.len();
        self.frame_ends.truncate(kept);
        self.frames.truncate(kept);
        self.functions.truncate(self.frame_ends.last().copied().unwrap_or(0));
        self.root = if is_whole { root } else { root::UNKNOWN };
        self.holds = holds;
        is_whole
    }

    pub fn add_frame(&mut self, frame: u32, functions: &[Function]) {
        if self.functions.len().max(self.frame_ends.len()) < MOST_FUNCTIONS {
            self.functions.extend(functions);
            self.frame_ends.push(self.functions.len());
            self.frames.push(frame);
        }
    }

    /// The next call is not reached as the last one was.
    pub fn forget_call(&mut self) {
        self.holds = false;
    }

    pub fn start_at(&mut self, outermost: Stack) {
        self.outermost = Some(outermost);
    }

    /// Nothing in a futex call says whether it is for a lock, but its callers do.
    pub fn is_in_lock(&self) -> bool {
        const NEAREST: usize = 24;
        let nearest = &self.functions[self.functions.len().saturating_sub(NEAREST)..];
        let uses = || nearest.iter().filter_map(|function| function.wait_use).filter(|&own| own != WaitUse::PythonLock);
        self.holds && uses().next().is_some() && uses().all(|own| own == WaitUse::Lock)
    }

    /// Likewise for a semaphore.
    pub fn is_in_python_lock(&self) -> bool {
        self.holds && self.functions.last().is_some_and(|innermost| innermost.wait_use == Some(WaitUse::PythonLock))
    }

    /// Precedes a sample or a call.
    #[inline]
    pub fn report_line(&self, timeline: &mut dyn Timeline, at: At) {
        if let Some((file, line)) = self.line() {
            timeline.fact(at, Fact::AtLine { file, line });
        }
    }

    /// That of the innermost function of the program's own, or failing that of a library. Where that function has none, its
    /// caller's would mislead. But native code that Python calls is known by the line of Python.
    fn line(&self) -> Option<(Name, u32)> {
        const NEAREST: usize = 64;
        let nearest = &self.functions[self.functions.len().saturating_sub(NEAREST)..];
        let mut own = nearest.iter().rev().filter(|function| function.is_programs_own());
        match own.next() {
            Some(Function { line: None, .. }) => own.find(|caller| caller.is_python)?.line,
            Some(innermost) => innermost.line,
            None => nearest.iter().rev().find_map(|function| function.line),
        }
    }

    /// Outermost first.
    pub fn frames(&self) -> &[u32] {
        &self.frames
    }

    /// `None` for a thread of the OpenMP runtime that is in no region.
    pub fn of_sample(&mut self, timeline: &mut dyn Timeline) -> Option<Stack> {
        (!self.is_idle()).then(|| self.work_out(timeline, self.functions.len(), true))
    }

    /// The path of a sample up to one of its [`frames`](Self::frames), which has a spin loop. `None` if the loop is
    /// that of the OpenMP runtime or of MPI, whose waits are known from their calls.
    pub fn of_spin_loop(&mut self, frame: usize, timeline: &mut dyn Timeline) -> Option<Stack> {
        let functions = &self.functions[..*self.frame_ends.get(frame)?];
        let owner = functions.iter().rfind(|function| function.role != Role::CLibrary);
        let is_runtimes = owner.is_some_and(|owner| owner.role == Role::OpenMpRuntime);
        // MPI loads its transports from libraries that we do not know by name.
        let is_mpis = functions.iter().any(|function| function.role == Role::Mpi);
        let length = functions.len();
        (!is_runtimes && !is_mpis && !self.is_idle()).then(|| self.work_out(timeline, length, true))
    }

    fn is_idle(&self) -> bool {
        let is_runtimes = |function: &Function| matches!(function.role, Role::OpenMpRuntime | Role::CLibrary);
        match self.root {
            root::OPENMP => self.scopes.last().is_some_and(|scope| scope.is_over),
            root::THREAD => {
                self.functions.first().is_none_or(|first| first.role == Role::OpenMpRuntime)
                    && self.functions.iter().all(is_runtimes)
            }
            _ => false,
        }
    }

    pub fn of_call(&mut self, timeline: &mut dyn Timeline) -> Stack {
        self.work_out(timeline, self.functions.len(), false)
    }

    /// The path of the call that the thread is making, if the recorder gave one.
    #[inline]
    pub fn current(&mut self, timeline: &mut dyn Timeline) -> Option<Stack> {
        self.holds.then(|| self.of_call(timeline))
    }

    /// Says how the state that is about to be entered was reached.
    #[inline]
    pub fn announce(&mut self, timeline: &mut dyn Timeline, at: At) {
        if let Some(stack) = self.current(timeline) {
            self.report_line(timeline, at);
            timeline.fact(at, Fact::CalledFrom { stack });
        }
    }

    /// What the latest path has in common with the one before.
    pub fn shared(&self) -> Stack {
        self.steps[..self.shared].last().map_or(self.base.unwrap_or(Stack::EMPTY), |step| step.1)
    }

    /// The path of the outermost `length` functions.
    fn work_out(&mut self, timeline: &mut dyn Timeline, length: usize, keeps_runtime: bool) -> Stack {
        let mut functions = &self.functions[..length];
        let scope = self.scopes.last().filter(|_| self.root == root::OPENMP || self.root == root::UNKNOWN);
        let mut base = scope.map(|scope| scope.stack).or(self.outermost).unwrap_or(Stack::EMPTY);
        let start = functions.iter().rposition(|function| function.role == Role::Start);
        functions = &functions[start.unwrap_or(0)..];
        match self.root {
            _ if start.is_some() => {}
            root::PROCESS => {
                let after_entry = functions.get(1..).unwrap_or_default();
                let main = after_entry.iter().position(|function| function.role != Role::CLibrary);
                functions = main.map_or(after_entry, |main| &after_entry[main..]);
            }
            // The frames by which a language's library starts a thread say nothing.
            root::THREAD => {
                let first_own = functions.iter().position(|function| !function.is_library || function.is_python);
                functions = &functions[first_own.unwrap_or(0)..];
            }
            root::OPENMP if scope.is_some() => {}
            _ => {
                let state = timeline.state(&StateSpec::new("(unknown callers)", Class::Work).background());
                base = timeline.stack(base, state);
            }
        }
        if self.base.replace(base) != Some(base) {
            self.steps.clear();
        }
        // The runtime's frames count only where a sample found the thread in them.
        let last_of_program =
            functions.iter().rposition(|function| matches!(function.role, Role::Program | Role::Outlined));
        let is_shown = |&(index, function): &(usize, &Function)| match function.role {
            Role::OpenMpRuntime => keeps_runtime && last_of_program.is_some_and(|last| index > last),
            Role::Mpi => keeps_runtime,
            Role::Outlined => scope.is_none(),
            Role::OneOfMany => index == 0 || functions[index - 1].state != function.state,
            Role::Start | Role::Plumbing => false,
            Role::Program | Role::CLibrary | Role::Service(_) => true,
        };
        let mut states = functions.iter().enumerate().filter(is_shown).map(|(_, function)| function.state).peekable();
        self.shared = self.steps.iter().take_while(|step| states.next_if_eq(&step.0).is_some()).count();
        self.steps.truncate(self.shared);
        let mut stack = self.steps.last().map_or(base, |step| step.1);
        for state in states {
            stack = timeline.stack(stack, state);
            self.steps.push((state, stack));
        }
        stack
    }

    pub fn begin_body(&mut self, timeline: &mut dyn Timeline, fork: Stack, region: State) {
        self.scopes.pop_if(|scope| scope.is_over);
        let region = timeline.stack(fork, region);
        self.enter(Scope { stack: region, fork, region, is_over: false });
    }

    /// Precedes the wait at the region's end.
    pub fn end_body(&mut self, timeline: &mut dyn Timeline, at: At) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.is_over = true;
            timeline.fact(at, Fact::CalledFrom { stack: scope.fork });
        }
    }

    pub fn join(&mut self) {
        self.scopes.pop_if(|scope| scope.is_over);
    }

    /// A task continues from its region, wherever the thread took it up. Precedes its state.
    pub fn begin_task(&mut self, timeline: &mut dyn Timeline, at: At, task: State) {
        if let Some(&outer) = self.scopes.last() {
            timeline.fact(at, Fact::CalledFrom { stack: outer.region });
            self.enter(Scope { stack: timeline.stack(outer.region, task), is_over: false, ..outer });
        }
    }

    pub fn end_task(&mut self) {
        self.scopes.pop();
    }

    fn enter(&mut self, scope: Scope) {
        if self.scopes.len() < MOST_FUNCTIONS {
            self.scopes.push(scope);
        }
    }
}
