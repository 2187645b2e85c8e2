//! The form of a hook on an OpenMP runtime.

use crate::hooks::binding::LateSymbol;
use crate::shared::part::kind;
use crate::stream::process;
use crate::system::symbol::{Symbol, symbol};

/// A hooked call, with its arguments.
pub struct Call<const N: usize> {
    pub arguments: [usize; N],
    /// The function that the hook stands in for.
    pub real: usize,
    pub invoke: unsafe fn(usize, [usize; N]) -> usize,
}

impl<const N: usize> Call<N> {
    /// Makes the real call.
    ///
    /// # Safety
    /// The arguments are the program's own, or stand in for them.
    #[inline]
    pub unsafe fn pass_on(&self) -> usize {
        // SAFETY: the caller's promise.
        unsafe { (self.invoke)(self.real, self.arguments) }
    }

    /// LLVM's runtime reports through OMPT, also for a program that was built for libgomp.
    #[inline]
    pub fn reaches_llvm(&self) -> bool {
        static LLVM_FORK: LateSymbol = LateSymbol::new(symbol!("__kmpc_fork_call"));
        LLVM_FORK.beside(self.real) != 0
    }
}

/// The real function for the code at `caller`, and whether to record the call.
#[inline]
pub fn bind(symbol: &LateSymbol, version: &str, caller: usize) -> (usize, bool) {
    let state = super::state();
    let last_user = if version == "VERSION" { &state.last_llvm_user } else { &state.last_gnu_user };
    let real = symbol.for_caller(caller, last_user);
    if real == 0 {
        undefined(&symbol.symbol);
    }
    (real, process::records(kind::OPENMP))
}

/// The program's runtime is older than the one that it was linked to. The loader would end it in the same way.
#[cold]
fn undefined(symbol: &Symbol) -> ! {
    std::eprintln!("symbol lookup error: undefined symbol: {}", symbol.name.to_string_lossy());
    std::process::exit(127)
}

/// Exports hooks. Each row gives a symbol version, names, their arguments, and what to do with the
/// [`Call`]. A first argument called `body` is code of the caller's, which tells it even in a tail call.
macro_rules! hooks {
    ($($version:literal $($name:ident)|+ : $arguments:tt => $hook:expr;)*) => {
        $($(hooks!(@one $version $name $arguments $arguments $hook);)+)*
    };
    (@caller (body $($rest:ident)*) $first:ident $($others:ident)*) => { $first };
    (@caller $($rest:tt)*) => { $crate::hooks::exports::return_address!() };
    (@one $version:literal $name:ident $names:tt ($($argument:ident)*) $hook:expr) => {
        $crate::hooks::exports::export!(stringify!($name), $version, |$($argument),*| {
            use $crate::hooks::binding::LateSymbol;
            static SYMBOL: LateSymbol = LateSymbol::new($crate::system::symbol::symbol!(stringify!($name), $version));
            let (real, is_recorded) = super::hooks::bind(&SYMBOL, $version, hooks!(@caller $names $($argument)*));
            let call = Call {
                arguments: [$($argument),*],
                real,
                // SAFETY: the real function takes these arguments.
                invoke: |real, [$($argument),*]| unsafe { $crate::system::sys::call!(real $(, $argument)*) },
            };
            // SAFETY: the call holds the program's own arguments.
            unsafe { if is_recorded { $hook(call) } else { call.pass_on() } }
        });
    };
}
pub(super) use hooks;
