//! Variables of which each thread has its own, and the moment at which a thread ends.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use super::sys::call;

/// Defines a function that gives the calling thread's value of a type. Zeroes must be a valid value, and it is
/// never dropped. The label names the variable for the assembler.
///
/// On x86-64, Rust's own thread-locals go through `__tls_get_addr`, which may call the allocator. These lie at a
/// fixed distance from the thread pointer.
macro_rules! per_thread {
    ($visibility:vis fn $name:ident() -> $type:ty = $label:literal) => {
        #[cfg(target_arch = "x86_64")]
        core::arch::global_asm!(
            ".pushsection .tbss, \"awT\", @nobits",
            ".balign 16",
            concat!(".globl tracemill_", $label),
            concat!(".hidden tracemill_", $label),
            concat!("tracemill_", $label, ": .zero {size}"),
            ".popsection",
            size = const size_of::<$type>(),
        );

        #[inline]
        $visibility fn $name() -> &'static $type {
            let value: *const $type;
            #[cfg(target_arch = "x86_64")]
            // SAFETY: this adds the variable's offset to the thread pointer.
            unsafe {
                core::arch::asm!(
                    "mov {0}, fs:[0]",
                    concat!("add {0}, [rip + tracemill_", $label, "@GOTTPOFF]"),
                    out(reg) value,
                    options(nostack, pure, readonly),
                );
            }
            #[cfg(not(target_arch = "x86_64"))]
            {
                // SAFETY: zeroes are a valid value.
                ::std::thread_local!(static VALUE: $type = const { unsafe { core::mem::zeroed() } });
                value = VALUE.with(core::ptr::from_ref);
            }
            // SAFETY: the value starts as zeroes, and lasts as long as the thread. Its cells keep it from others.
            unsafe { &*value }
        }
    };
}
pub(crate) use per_thread;

unsafe extern "C" {
    safe fn pthread_key_create(key: &mut u32, destructor: extern "C" fn(usize)) -> i32;
    safe fn pthread_setspecific(key: u32, value: usize) -> i32;
}

const NO_KEY: u32 = u32::MAX;
const FIRST_ROUND: usize = 1;

static END_KEY: AtomicU32 = AtomicU32::new(NO_KEY);
static AT_END: AtomicUsize = AtomicUsize::new(0);

/// Says what the threads that call [`expect_end`] do when they end. Only the first call counts.
pub fn watch_ends(at_end: extern "C" fn()) {
    /// glibc would allocate to store a value under a later key.
    const KEYS_IN_PLACE: u32 = 32;
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let mut key = 0;
    if !HAS_TRIED.swap(true, Relaxed) && pthread_key_create(&mut key, on_end) == 0 && key < KEYS_IN_PLACE {
        AT_END.store(at_end as usize, Relaxed);
        END_KEY.store(key, Relaxed);
    }
}

/// Has this thread's end noticed, and says whether that is possible.
pub fn expect_end() -> bool {
    let key = END_KEY.load(Relaxed);
    key != NO_KEY && pthread_setspecific(key, FIRST_ROUND) == 0
}

extern "C" fn on_end(round: usize) {
    if round == FIRST_ROUND {
        // The program's own destructors come after ours, and may still make events.
        pthread_setspecific(END_KEY.load(Relaxed), round + 1);
    } else {
        // SAFETY: `watch_ends` stored such a function before it published the key.
        unsafe { call!(AT_END.load(Relaxed)) };
    }
}
