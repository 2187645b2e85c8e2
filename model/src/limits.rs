//! Limits far above real use. A trace that passes one is refused with its name.

pub const LOCATIONS: usize = 1 << 20;
pub const STACK_DEPTH: usize = 1 << 20;
/// States, counters, locks, communicators and other names, each on their own.
pub const NAMES: usize = 1 << 22;
pub const NAME_BYTES: usize = 1 << 16;
/// The bytes of all names together.
pub const ALL_NAME_BYTES: usize = 1 << 29;
pub const CALL_PATHS: usize = 1 << 22;
/// A call path holds a state this often. One more is folded onto the innermost of those.
pub const RECURSION: usize = 2;
/// Frames deeper than this share the path of their ancestor. No refusal.
pub const PATH_DEPTH: usize = 512;
/// Spans, messages, arrows, teams or tasks that are open at once, each on their own.
pub const OPEN_THINGS: usize = 1 << 23;
/// The latest time of a profile. Times and their differences stay far from overflow below this, which is 146 years.
pub const LATEST_TIME: i64 = i64::MAX / 2;
