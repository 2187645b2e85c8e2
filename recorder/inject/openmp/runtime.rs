//! Finds the real functions behind our hooks.
//!
//! A runtime in the global scope serves everybody. Otherwise each library may bring a private copy,
//! as Python wheels do, and a region must run in the copy that its own code is linked to.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_void};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{constructs, regions, tasks};
use crate::{sites, sys};

/// The names of the functions that each file hooks, in the order of its `Function`.
const GROUPS: [&[&str]; 3] = [constructs::NAMES, regions::NAMES, tasks::NAMES];

pub struct Runtime {
    functions: [Vec<usize>; 3],
    /// LLVM's runtime reports through OMPT, also for a program built for libgomp.
    pub is_llvm: bool,
    pub thread_number: Option<extern "C" fn() -> i32>,
    pub team_size: Option<extern "C" fn() -> i32>,
}

static GLOBAL: OnceLock<Runtime> = OnceLock::new();

struct Private {
    runtimes: Vec<&'static Runtime>,
    /// Code address, generation of the addresses, and its runtime.
    users: Vec<(usize, u32, &'static Runtime)>,
}

static PRIVATE: Mutex<Private> = Mutex::new(Private { runtimes: Vec::new(), users: Vec::new() });

thread_local! {
    /// The runtime of the region that this thread is in, or was in last.
    pub static CURRENT: Cell<Option<&'static Runtime>> = const { Cell::new(None) };
}

impl Runtime {
    /// Looks everything up at once: a worker must not need the loader's lock while the primary
    /// thread holds it, in the constructor of a library that is being opened.
    fn load(handle: *mut c_void) -> Option<Self> {
        let find = |name: &str| {
            let terminated = CString::new(name).unwrap_or_default();
            // SAFETY: the handle is open, and both strings end with a NUL.
            unsafe {
                let lock =
                    name.contains("_lock").then(|| sys::dlvsym(handle, terminated.as_ptr(), c"OMP_3.0".as_ptr()));
                lock.filter(|&found| found != 0).unwrap_or_else(|| sys::dlsym(handle, terminated.as_ptr()))
            }
        };
        // SAFETY: the standard gives these functions this signature, and 0 becomes `None`.
        let query = |name| unsafe { std::mem::transmute::<usize, Option<extern "C" fn() -> i32>>(find(name)) };
        let (barrier, llvm_fork) = (find("GOMP_barrier"), find("__kmpc_fork_call"));
        let runtime = (barrier != 0).then(|| Self {
            functions: GROUPS.map(|names| names.iter().copied().map(find).collect()),
            is_llvm: sys::find_object(|object| object.contains(barrier) && object.contains(llvm_fork)),
            thread_number: query("omp_get_thread_num"),
            team_size: query("omp_get_num_threads"),
        });
        // The program must not find our failed look-ups in its next `dlerror`.
        sys::dlerror();
        runtime
    }

    /// A function of a group. A library of stubs can define some of them without being a runtime.
    #[inline(always)]
    pub fn function(runtime: Option<&Self>, group: usize, index: usize) -> usize {
        match runtime.map(|runtime| runtime.functions[group][index]) {
            Some(function) if function != 0 => function,
            _ => last_resort(GROUPS[group][index]),
        }
    }
}

#[cold]
fn last_resort(name: &str) -> usize {
    let function = sys::next_symbol(&CString::new(name).unwrap_or_default());
    if function == 0 {
        eprintln!("tracemill: the program calls {name}, which no loaded OpenMP runtime defines");
        std::process::abort();
    }
    function
}

/// The runtime for a call that brings no code of the program with it.
#[inline(always)]
pub fn current() -> Option<&'static Runtime> {
    GLOBAL.get().or_else(|| CURRENT.get()).or_else(|| {
        CURRENT.set(sys::discreetly(|| global().or_else(any_private)));
        CURRENT.get()
    })
}

/// The runtime that the code at `body` is linked to.
#[inline(always)]
pub fn of_body(body: usize) -> Option<&'static Runtime> {
    GLOBAL.get().or_else(|| sys::discreetly(|| linked_to(body)))
}

fn global() -> Option<&'static Runtime> {
    Runtime::load(sys::RTLD_NEXT).map(|runtime| GLOBAL.get_or_init(|| runtime))
}

fn private() -> std::sync::MutexGuard<'static, Private> {
    PRIVATE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn linked_to(body: usize) -> Option<&'static Runtime> {
    let generation = sites::generation();
    if let Some(user) = private().users.iter().find(|user| (user.0, user.1) == (body, generation)) {
        return Some(user.2);
    }
    // A runtime that turns global later does not take over the libraries that were bound before.
    let first = private().runtimes.is_empty();
    let runtime = first.then(global).flatten().or_else(|| open(|object| object.contains(body)));
    let runtime = runtime.or_else(any_private)?;
    let mut private = private();
    private.users.retain(|user| user.1 == generation);
    private.users.push((body, generation, runtime));
    Some(runtime)
}

fn any_private() -> Option<&'static Runtime> {
    let is_runtime = |path: &CStr| {
        let name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        ["libgomp", "libomp", "libiomp"].iter().any(|stem| name.starts_with(stem.as_bytes()))
    };
    open(|object| is_runtime(object.path))
}

/// The runtime among the dependencies of the first object that is `wanted`. Both stay loaded.
fn open(wanted: impl Fn(&sys::Object) -> bool) -> Option<&'static Runtime> {
    const LAZY_NO_LOAD: i32 = 5;
    let mut path = None;
    sys::find_object(|object| {
        path = (wanted(object) && !object.path.is_empty()).then(|| object.path.to_owned());
        path.is_some()
    });
    // SAFETY: the path ends with a NUL, and nothing new is loaded.
    let handle = unsafe { sys::dlopen(path?.as_ptr(), LAZY_NO_LOAD) };
    let runtime = Runtime::load(Some(handle).filter(|handle| !handle.is_null())?)?;
    let mut private = private();
    let known = private.runtimes.iter().copied().find(|known| known.functions == runtime.functions);
    Some(known.unwrap_or_else(|| {
        let runtime = Box::leak(Box::new(runtime));
        private.runtimes.push(runtime);
        runtime
    }))
}

/// A hooked call, with its arguments. Each is a word, whatever its C type, and so is the result.
pub struct Call<const N: usize> {
    pub arguments: [usize; N],
    pub group: usize,
    pub index: usize,
    pub invoke: unsafe fn(usize, [usize; N]) -> usize,
}

impl<const N: usize> Call<N> {
    /// Makes the real call.
    ///
    /// # Safety
    /// The arguments are the program's own, or stand in for them.
    #[inline(always)]
    pub unsafe fn pass_to(&self, runtime: Option<&Runtime>) -> usize {
        // SAFETY: the caller's promise, and the function is the one that this hook hides.
        unsafe { (self.invoke)(Runtime::function(runtime, self.group, self.index), self.arguments) }
    }
}

/// Exports hooks. Each row gives names, their arguments, and what to do with the [`Call`].
macro_rules! hooks {
    (group $group:literal; $($($name:ident)|+ : $arguments:tt => $hook:expr;)*) => {
        pub const NAMES: &[&str] = &[$($(stringify!($name),)+)*];
        #[allow(non_camel_case_types)]
        enum Function { $($($name,)+)* }
        $($(hooks!(@one $group $name $arguments $hook);)+)*
    };
    (@word $argument:ident) => { usize };
    (@one $group:literal $name:ident ($($argument:ident)*) $hook:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> usize {
            type Real = unsafe extern "C" fn($(hooks!(@word $argument)),*) -> usize;
            let call = Call {
                arguments: [$($argument),*],
                group: $group,
                index: Function::$name as usize,
                // SAFETY: the real function takes these arguments.
                invoke: |function, [$($argument),*]| unsafe {
                    std::mem::transmute::<usize, Real>(function)($($argument),*)
                },
            };
            // SAFETY: the call holds the program's own arguments.
            unsafe { $hook(call) }
        }
    };
}
pub(super) use hooks;
