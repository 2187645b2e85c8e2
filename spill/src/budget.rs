//! How much each store keeps in memory. None of these figures changes a result.

/// The items that wait in a [`Reorder`](crate::Reorder) queue.
pub const REORDER_ITEMS: usize = 1 << 17;
/// The most that it releases from disk at once.
pub const REORDER_BATCH_ITEMS: usize = 1 << 13;

/// The items that a [`Sorter`](crate::Sorter) gathers before it writes them as sorted runs.
pub const SORTER_BYTES: usize = 16 << 20;
/// The buffer of a sorted run, which it only has while it is being written or merged.
pub const RUN_BUFFER_BYTES: usize = 8 << 10;

/// The open collectives, beyond one for each process. Ranks that need not wait can run any number of them ahead.
pub const OPEN_COLLECTIVES: usize = 4096;
/// The open sends, and the open receives. More are open where a sender runs far ahead, or a clock is far off.
pub const OPEN_HALVES: usize = 1 << 14;
pub const OPEN_HALVES_PER_PROCESS: usize = 16;
/// Beyond its own budget, a [`SpillMap`](crate::SpillMap) or a [`SpillQueues`](crate::SpillQueues) keeps this many pages.
pub const LOADED_PAGES: usize = 64;
pub const ENTRIES_IN_PAGE: usize = 128;

/// The newest entries of one of `explain`'s journals.
pub const JOURNAL_BLOCK_BYTES: usize = 256 << 10;
/// The part of `view`'s index that is yet to be written.
pub const INDEX_BUFFER_BYTES: usize = 256 << 10;

/// If a step of a run in shards leaves no more than this for the next, it needs no file.
pub const SHARD_INLINE_BYTES: usize = 2 << 20;
/// What one stream of a log or of records gathers before it stores that, and what all those of one task do together.
pub const STREAM_BLOCK_BYTES: usize = 256 << 10;
pub const STREAMS_WRITE_BYTES: usize = 3 << 20;
/// The buffers of all the streams that are merged into one.
pub const STREAMS_READ_BYTES: usize = 2 << 20;
