//! What happens when a file passes the limit that `ulimit -f` sets.

/// From now on such a write fails, as on a full disk, instead of ending this process by SIGXFSZ.
///
/// A program that is recorded must inherit our signals as we found them, so this has to wait until it has ended.
pub fn report_as_errors() {
    #[cfg(unix)]
    {
        use std::sync::{Arc, Once, atomic::AtomicBool};
        static CATCH: Once = Once::new();
        CATCH.call_once(|| {
            // Nothing reads the flag. It only gives the signal a handler that does no harm.
            let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::new(AtomicBool::new(false)));
        });
    }
}
