//! Every threshold of the verdict.

pub const MOST_CAUSES: usize = 3;

/// These three are of all workers' time: less is not worth a sentence, and more of either is no balanced run.
pub const NEGLIGIBLE: f64 = 0.005;
pub const LITTLE_WAITING: f64 = 0.05;
pub const MUCH_OVERHEAD: f64 = 0.2;
/// Of the window, of the CPU time, or of the work.
pub const NOTICEABLE: f64 = 0.1;
/// Less of the run than this outside the window is not mentioned.
pub const LEFT_OUT: f64 = 0.0005;
pub const INEFFICIENT: f64 = 0.8;
/// Threads whose profiles differ by this much seldom end together by chance.
pub const UNLIKE: f64 = 0.15;

/// A cause is named if it has this share of the waiting.
pub const SMALLEST_CAUSE: f64 = 0.05;
/// It must also gain this share of the window.
pub const SMALLEST_GAIN: f64 = 0.01;
/// The sleeps of a thread with little work are a cause if they cost this many times as much as any in the work.
pub const DOMINANT: f64 = 3.0;
/// A pool is as busy as it can be if this share of the workers work, each for this share of the window.
pub const MOST_WORKERS: f64 = 0.66;
pub const ALL_ALONG: f64 = 0.85;
/// Code that all threads run about equally long is a cause only if it costs this share of its own time.
pub const EQUAL: f64 = 1.1;
pub const JITTER: f64 = 0.2;
/// Where threads lost their cores, a cause must have been on a core for this share of its excess.
pub const ON_A_CORE: f64 = 0.3;
/// A cause that delays the others for this share of its own time is no common work.
pub const RUN_ALONE: f64 = 0.5;
/// The other threads count as running a function if they spend this share of the worst one's time in it.
pub const ALSO_RUN: f64 = 0.02;
/// With this share, it is work that they all have to do.
pub const COMMON_WORK: f64 = 0.1;
/// A gain of nearly the whole window only says that the cause is nearly the whole program.
pub const WHOLE_RUN: f64 = 0.98;
/// These two are of a cause's cost.
pub const NEARLY_ALL: f64 = 0.9;
pub const NOTICEABLE_CALLEE: f64 = 0.1;

/// Time in the kernel is given a place and a gain if it rests on so many samples, and so many functions are named.
pub const FEWEST_SAMPLES: f64 = 10.0;
pub const MOST_PARTS: usize = 2;
/// In bytes. Memory is allocated again if this share of the page faults are more than the peak of memory needs.
pub const SMALLEST_PAGE: f64 = 4096.0;
pub const REPEATED_FAULTS: f64 = 0.5;
/// In bytes: less growth of memory, and less file I/O, are not worth a word.
pub const LEAST_GROWTH: u64 = 32 << 20;
pub const LEAST_FILE_BYTES: u64 = 1 << 20;

/// This many synchronisations, with this few nanoseconds of work for each, cost about as much as they do.
pub const MANY: u64 = 1000;
pub const FINE_GRAIN: f64 = 10_000.0;

/// A process is slow if its work takes this many times as long as any other's, and each function that has a noticeable
/// share of it does too, to within the tolerance.
pub const SLOW: f64 = 1.15;
pub const SLOW_TOLERANCE: f64 = 1.25;

/// Where the workers are devices or ranks, a cause is named if it has this share of the waiting of its kind.
pub const SMALLEST_HARM: f64 = 0.1;
/// A cause of idle devices, or of idle cores, also needs this share of their time.
pub const SMALLEST_IDLENESS: f64 = 0.02;
/// Of the devices' time, or of the waiting: so much deserves a remark.
pub const MUCH: f64 = 0.2;
