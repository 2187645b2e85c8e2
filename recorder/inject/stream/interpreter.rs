//! The CPython in this process, if there is one. It is recognised when its first address is met, so also after a `dlopen`.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::process;
use crate::shared::cpython::{ABSENT, LAYOUTS, Layout};
use crate::shared::part::notice;
use crate::system::copies::Copier;
use crate::system::elf::Object;

struct Extent([AtomicUsize; 2]);

impl Extent {
    const fn empty() -> Self {
        Self([const { AtomicUsize::new(0) }; 2])
    }

    fn set(&self, range: Range<usize>) {
        self.0[0].store(range.start, Relaxed);
        self.0[1].store(range.end, Relaxed);
    }

    #[inline]
    fn contains(&self, address: usize) -> bool {
        (self.0[0].load(Relaxed)..self.0[1].load(Relaxed)).contains(&address)
    }
}

/// 1 more than its position among the [`LAYOUTS`], or 0 while no frames can be read.
static LAYOUT: AtomicUsize = AtomicUsize::new(0);
static OBJECT: Extent = Extent::empty();
static EVALUATOR: Extent = Extent::empty();
static RUNTIME: Extent = Extent::empty();
/// The object is Python alone, and not a program that has it linked in.
static IS_ONLY_PYTHON: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn layout() -> Option<&'static Layout> {
    LAYOUTS.get(LAYOUT.load(Acquire).wrapping_sub(1))
}

/// Whether Python frames take the place of the native one at this address.
pub fn has_code(address: usize) -> bool {
    layout().is_some() && if IS_ONLY_PYTHON.load(Relaxed) { &OBJECT } else { &EVALUATOR }.contains(address)
}

/// A compiler may have moved rare parts of the evaluator elsewhere.
pub fn is_in_evaluator(address: usize) -> bool {
    EVALUATOR.contains(address)
}

/// The GIL lies among these.
#[inline]
pub fn has_variable(address: usize) -> bool {
    RUNTIME.contains(address)
}

/// For every object that is met.
pub fn recognise(object: &Object, path: &[u8]) {
    let Some((runtime, evaluator)) = object.variable(c"_PyRuntime").zip(object.variable(c"_PyEval_EvalFrameDefault"))
    else {
        if object.any_definition(c"PyEval_EvalFrameEx").is_some() {
            process::notify(notice::UNKNOWN_PYTHON);
        }
        return;
    };
    // The GIL has the same form in versions whose frames we cannot read.
    RUNTIME.set(runtime.clone());
    let may_copy = process::session().is_some_and(|session| session.may_copy_memory.load(Relaxed) != 0);
    let copier = Copier::new(0..0);
    if !may_copy || copier.word(runtime.start).is_none() {
        return process::notify(notice::PYTHON_UNREADABLE);
    }
    let Some(position) = position_of_layout(object, runtime.start, &copier) else {
        return process::notify(notice::UNKNOWN_PYTHON);
    };
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    IS_ONLY_PYTHON.store(name.starts_with(b"python") || name.starts_with(b"libpython"), Relaxed);
    OBJECT.set(object.extent());
    EVALUATOR.set(evaluator);
    LAYOUT.store(position + 1, Release);
}

fn position_of_layout(object: &Object, runtime: usize, copier: &Copier) -> Option<usize> {
    const FREE_THREADED: usize = 16;
    const FIRST_FOR_DEBUGGERS: u32 = 13;
    let minor_version = match object.any_definition(c"Py_Version") {
        Some(version) => copier.word(version).map(|version| (version >> 16) as u32)?.checked_sub(0x300)?,
        // Each of these functions came with that version.
        None if object.any_definition(c"PyIter_Send").is_some() => 10,
        None => object.any_definition(c"PyCMethod_New").map(|_| 9)?,
    };
    let is_free_threaded = minor_version >= FIRST_FOR_DEBUGGERS && copier.word(runtime + FREE_THREADED)? == 1;
    let agrees = |told: usize, expected: usize| told == ABSENT || copier.word(runtime + told) == Some(expected);
    LAYOUTS.iter().position(|layout| {
        (layout.minor_version, layout.is_free_threaded) == (minor_version, is_free_threaded)
            && agrees(layout.told_thread_id, layout.thread_id)
            && agrees(layout.told_instruction, layout.frame_instruction)
            && agrees(layout.told_bytecode, layout.bytecode)
    })
}
