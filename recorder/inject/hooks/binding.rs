//! Finds the function that a hook stands in for: the one that its caller would have been bound to.
//!
//! ```text
//! an initial object defines it?    ─► that one, for every caller and for good
//! one later object defines it?     ─► that one
//! several, as with Python wheels   ─► repeat the loader's choice for the calling object: `choose`
//! ```
//!
//! A choice is kept for each calling object, until either end is unloaded. We keep nothing loaded.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use crate::system::loader::{self, Loaded, Locked};
use crate::system::per_thread::per_thread;
use crate::system::symbol::Symbol;
use crate::system::{signals, sys};

/// A function of a library that the program may open later.
pub struct LateSymbol {
    pub symbol: Symbol,
    bindings: AtomicPtr<Binding>,
}

// An address in the libgomp whose region this thread is in, or 0.
per_thread!(pub fn region_runtime() -> Cell<usize> = "region_runtime");

/// What a symbol means to the code in one object.
struct Binding {
    start: AtomicUsize,
    /// 0 once the binding no longer holds.
    end: AtomicUsize,
    target: AtomicUsize,
    /// If the object does not refer to the symbol, a call that returns to it was a tail call elsewhere.
    is_imported: AtomicBool,
    next: AtomicPtr<Binding>,
}

const MOST_BINDINGS: usize = 1 << 14;

static BINDINGS: [Binding; MOST_BINDINGS] = [const {
    Binding {
        start: AtomicUsize::new(0),
        end: AtomicUsize::new(0),
        target: AtomicUsize::new(0),
        is_imported: AtomicBool::new(false),
        next: AtomicPtr::new(null_mut()),
    }
}; MOST_BINDINGS];
static BINDINGS_USED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
struct Choice {
    target: usize,
    is_imported: bool,
}

impl LateSymbol {
    pub const fn new(symbol: Symbol) -> Self {
        Self { symbol, bindings: AtomicPtr::new(null_mut()) }
    }

    /// The definition for the code at `caller`, or 0. `last_user` is an address in the object that
    /// this thread last saw use this library, which stands in for the caller of a tail call.
    #[inline]
    pub fn for_caller(&self, caller: usize, last_user: &Cell<usize>) -> usize {
        match self.symbol.known() {
            0 => self.for_caller_of_later_object(caller, last_user),
            target => target,
        }
    }

    fn for_caller_of_later_object(&self, caller: usize, last_user: &Cell<usize>) -> usize {
        let choice_for = |address| self.known(address).unwrap_or_else(|| self.bind(address));
        let choice = choice_for(caller);
        if choice.is_imported {
            last_user.set(caller);
        }
        match last_user.get() {
            user if user == caller || user == 0 => choice.target,
            user => choice_for(user).target,
        }
    }

    /// The definition in the object that holds `address`, or 0.
    #[inline]
    pub fn beside(&self, address: usize) -> usize {
        self.known(address).map_or_else(|| self.bind_beside(address), |choice| choice.target)
    }

    #[cold]
    fn bind_beside(&self, address: usize) -> usize {
        let bind = |loaded: &Loaded| {
            let target = self.symbol.definition_in(loaded).unwrap_or(0);
            self.remember(loaded.object.stretch_around(address), Choice { target, is_imported: false });
            target
        };
        let initial = loader::initial().find(|loaded| loaded.object.contains(address)).map(bind);
        initial.or_else(|| loader::locked(|lock| lock.containing(address).as_ref().map(bind))?).unwrap_or(0)
    }

    fn bindings(&self) -> impl Iterator<Item = &'static Binding> {
        // SAFETY: a link is null, or points into `BINDINGS`.
        let follow = |link: &AtomicPtr<Binding>| unsafe { link.load(Acquire).as_ref() };
        std::iter::successors(follow(&self.bindings), move |binding| follow(&binding.next))
    }

    #[inline]
    fn known(&self, address: usize) -> Option<Choice> {
        let covers = |binding: &&Binding| address < binding.end.load(Acquire) && address >= binding.start.load(Relaxed);
        let binding = self.bindings().find(covers)?;
        Some(Choice { target: binding.target.load(Relaxed), is_imported: binding.is_imported.load(Relaxed) })
    }

    fn remember(&self, extent: Range<usize>, choice: Choice) {
        let fill = |binding: &Binding| {
            binding.start.store(extent.start, Relaxed);
            binding.target.store(choice.target, Relaxed);
            binding.is_imported.store(choice.is_imported, Relaxed);
            binding.end.store(extent.end, Release);
        };
        // A library that is opened again usually comes back at the same address.
        if let Some(former) = self.bindings().find(|binding| binding.start.load(Relaxed) == extent.start) {
            fill(former);
        } else if let Some(binding) = BINDINGS.get(BINDINGS_USED.fetch_add(1, Relaxed)) {
            fill(binding);
            let _ = self.bindings.fetch_update(Release, Acquire, |first| {
                binding.next.store(first, Relaxed);
                Some(std::ptr::from_ref(binding).cast_mut())
            });
        }
    }

    #[cold]
    fn bind(&self, caller: usize) -> Choice {
        let initial = self.symbol.initial();
        if initial != 0 {
            return Choice { target: initial, is_imported: true };
        }
        let is_ambiguous = loader::locked(|lock| {
            let first = self.find_definer(lock, |_| true)?;
            self.find_definer(lock, |other| other.position > first.position).map(drop)
        });
        let global = if is_ambiguous.flatten().is_some() { self.in_global_scope() } else { None };
        let choice = loader::locked(|lock| self.bind_locked(lock, caller, global));
        choice.flatten().unwrap_or(Choice { target: 0, is_imported: false })
    }

    /// Only `dlsym` knows the global scope. It waits for any `dlopen` in progress, whose constructor
    /// may have started the parallel region that this thread is in.
    fn in_global_scope(&self) -> Option<usize> {
        const RTLD_NEXT: usize = usize::MAX;
        if region_runtime().get() != 0 {
            return None;
        }
        signals::uninterrupted(|| {
            // SAFETY: both strings end with a NUL.
            let target = unsafe {
                match self.symbol.version.is_empty() {
                    true => sys::dlsym(RTLD_NEXT, self.symbol.name.as_ptr()),
                    false => sys::dlvsym(RTLD_NEXT, self.symbol.name.as_ptr(), self.symbol.version.as_ptr()),
                }
            };
            // The program must not find our failure in its next `dlerror`.
            sys::dlerror();
            Some(target).filter(|&target| target != 0)
        })
    }

    fn bind_locked(&self, lock: &Locked, caller: usize, global: Option<usize>) -> Option<Choice> {
        let imports = |loaded: &Loaded| loaded.object.imports().any(|import| import.name == self.symbol.name);
        let user = lock.containing(caller);
        let definer = user.and_then(|user| self.choose(lock, user, global));
        let definer =
            definer.or_else(|| lock.find_map(|other| imports(&other).then(|| self.choose(lock, other, global))?));
        let definer = definer.or_else(|| lock.containing(global?)).or_else(|| self.find_definer(lock, |_| true))?;
        let choice =
            Choice { target: self.symbol.definition_in(&definer)?, is_imported: user.as_ref().is_some_and(imports) };
        // Generated code is in no object.
        let page = caller & !0xfff;
        self.remember(user.map_or(page..page + 0x1000, |user| user.object.stretch_around(caller)), choice);
        Some(choice)
    }

    fn find_definer<'a>(&self, lock: &'a Locked, accepts: impl Fn(&Loaded) -> bool) -> Option<Loaded<'a>> {
        let first_later = loader::initial().count();
        let defines = |loaded: &Loaded| loaded.position >= first_later && self.symbol.definition_in(loaded).is_some();
        lock.find_map(|loaded| (defines(&loaded) && accepts(&loaded)).then_some(loaded))
    }

    /// The loader searches the global scope as it was at the time of binding, and then the libraries
    /// that the object came with. `None` if nothing connects the object with any definition.
    fn choose<'a>(&self, lock: &'a Locked, user: Loaded<'a>, global: Option<usize>) -> Option<Loaded<'a>> {
        let targets = || user.object.imports().filter(|import| import.is_call).map(|import| import.target());
        let bound_already = || {
            self.find_definer(lock, |definer| {
                user.object.imports().any(|import| definer.object.contains(import.target()))
            })
        };
        let linked = || self.find_definer(lock, |definer| user.object.needed().any(|name| definer.answers_to(name)));
        let of_region = || {
            let runtime = region_runtime().get();
            self.find_definer(lock, |definer| definer.object.contains(runtime))
        };
        let global = global.and_then(|target| lock.containing(target));
        // A slot that is still to be filled points back into its own object.
        let binds_lazily = targets().any(|target| user.object.contains(target));
        let connected = bound_already().or_else(linked)?;
        match global {
            Some(global) if binds_lazily => Some(global),
            _ if binds_lazily => of_region().or(Some(connected)),
            _ => bound_already().or(global.filter(|global| global.position < user.position)).or_else(of_region),
        }
        .or(Some(connected))
    }
}

/// Whether any choice depends on an object that can be unloaded.
pub fn has_any() -> bool {
    BINDINGS_USED.load(Relaxed) > 0
}

/// Drops the choices that were made for, or lead to, an object that is gone.
pub fn forget_unloaded(lock: &Locked) {
    let is_loaded = |address: &AtomicUsize| lock.containing(address.load(Relaxed)).is_some();
    for binding in BINDINGS.iter().take(BINDINGS_USED.load(Relaxed)).filter(|binding| binding.end.load(Relaxed) != 0) {
        if !is_loaded(&binding.start) || (binding.target.load(Relaxed) != 0 && !is_loaded(&binding.target)) {
            binding.end.store(0, Release);
        }
    }
}
