//! The fields of Perfetto's messages that are read. Texts are bytes, since a name need not be UTF-8.

use prost::Message;

#[derive(Message)]
pub struct Packet {
    #[prost(message, optional, tag = "2")]
    pub process_tree: Option<ProcessTree>,
    #[prost(message, optional, tag = "6")]
    pub clock_snapshot: Option<ClockSnapshot>,
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, optional, tag = "10")]
    pub sequence: Option<u32>,
    #[prost(message, optional, tag = "11")]
    pub event: Option<TrackEvent>,
    #[prost(message, optional, boxed, tag = "12")]
    pub interned: Option<Box<Interned>>,
    #[prost(uint32, tag = "13")]
    pub flags: u32,
    #[prost(bool, tag = "41")]
    pub state_cleared: bool,
    #[prost(bool, tag = "42")]
    pub follows_loss: bool,
    #[prost(bytes, optional, tag = "50")]
    pub zlib_packets: Option<Vec<u8>>,
    #[prost(uint32, optional, tag = "58")]
    pub clock: Option<u32>,
    #[prost(message, optional, tag = "59")]
    pub defaults: Option<Defaults>,
    #[prost(message, optional, boxed, tag = "60")]
    pub track: Option<Box<TrackDescriptor>>,
    #[prost(message, optional, tag = "66")]
    pub sample: Option<Sample>,
    #[prost(bytes, optional, tag = "133")]
    pub zstd_packets: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct Defaults {
    #[prost(message, optional, tag = "11")]
    pub event: Option<EventDefaults>,
    #[prost(uint32, optional, tag = "58")]
    pub clock: Option<u32>,
}

#[derive(Message)]
pub struct EventDefaults {
    #[prost(uint64, optional, tag = "11")]
    pub track: Option<u64>,
    #[prost(uint64, repeated, tag = "31")]
    pub integer_counters: Vec<u64>,
    #[prost(uint64, repeated, tag = "45")]
    pub double_counters: Vec<u64>,
}

#[derive(Message)]
pub struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    pub clocks: Vec<Clock>,
}

#[derive(Message)]
pub struct Clock {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(uint64, tag = "2")]
    pub timestamp: u64,
    #[prost(bool, tag = "3")]
    pub is_incremental: bool,
    #[prost(uint64, optional, tag = "4")]
    pub unit_nanos: Option<u64>,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(bytes, optional, tag = "2")]
    pub name: Option<Vec<u8>>,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, optional, tag = "5")]
    pub parent: Option<u64>,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
    #[prost(bytes, optional, tag = "10")]
    pub static_name: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct ProcessDescriptor {
    #[prost(int32, tag = "1")]
    pub pid: i32,
    #[prost(bytes, optional, tag = "6")]
    pub name: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct ThreadDescriptor {
    #[prost(int32, tag = "1")]
    pub pid: i32,
    #[prost(int64, tag = "2")]
    pub tid: i64,
    #[prost(bytes, optional, tag = "5")]
    pub name: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct CounterDescriptor {
    /// 1 is a thread's CPU time, and 2 its instructions.
    #[prost(int32, tag = "1")]
    pub built_in: i32,
    #[prost(int32, tag = "3")]
    pub unit: i32,
    #[prost(int64, optional, tag = "4")]
    pub multiplier: Option<i64>,
    #[prost(bool, tag = "5")]
    pub is_incremental: bool,
    #[prost(bytes, optional, tag = "6")]
    pub unit_name: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct TrackEvent {
    #[prost(uint64, repeated, tag = "3")]
    pub category_ids: Vec<u64>,
    #[prost(message, repeated, tag = "4")]
    pub annotations: Vec<Annotation>,
    #[prost(int32, tag = "9")]
    pub kind: i32,
    #[prost(uint64, optional, tag = "10")]
    pub name_id: Option<u64>,
    #[prost(uint64, optional, tag = "11")]
    pub track: Option<u64>,
    /// These, and the doubles below, are the values of other tracks at the event's time.
    #[prost(int64, repeated, tag = "12")]
    pub integers: Vec<i64>,
    #[prost(bytes, repeated, tag = "22")]
    pub categories: Vec<Vec<u8>>,
    #[prost(bytes, optional, tag = "23")]
    pub name: Option<Vec<u8>>,
    #[prost(int64, optional, tag = "30")]
    pub integer: Option<i64>,
    #[prost(uint64, repeated, tag = "31")]
    pub integer_counters: Vec<u64>,
    #[prost(uint64, repeated, tag = "36")]
    pub old_flows: Vec<u64>,
    #[prost(uint64, repeated, tag = "42")]
    pub old_flow_ends: Vec<u64>,
    #[prost(double, optional, tag = "44")]
    pub double: Option<f64>,
    #[prost(uint64, repeated, tag = "45")]
    pub double_counters: Vec<u64>,
    #[prost(double, repeated, tag = "46")]
    pub doubles: Vec<f64>,
    #[prost(fixed64, repeated, tag = "47")]
    pub flows: Vec<u64>,
    #[prost(fixed64, repeated, tag = "48")]
    pub flow_ends: Vec<u64>,
}

#[derive(Message)]
pub struct Annotation {
    #[prost(uint64, optional, tag = "1")]
    pub name_id: Option<u64>,
    #[prost(bool, optional, tag = "2")]
    pub flag: Option<bool>,
    #[prost(uint64, optional, tag = "3")]
    pub unsigned: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub signed: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub double: Option<f64>,
    #[prost(bytes, optional, tag = "6")]
    pub text: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = "7")]
    pub pointer: Option<u64>,
    #[prost(bytes, optional, tag = "9")]
    pub json: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "10")]
    pub name: Option<Vec<u8>>,
    #[prost(uint64, optional, tag = "17")]
    pub text_id: Option<u64>,
}

#[derive(Message)]
pub struct Interned {
    #[prost(message, repeated, tag = "1")]
    pub categories: Vec<InternedText>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedText>,
    #[prost(message, repeated, tag = "3")]
    pub annotation_names: Vec<InternedText>,
    #[prost(message, repeated, tag = "5")]
    pub function_names: Vec<InternedText>,
    #[prost(message, repeated, tag = "6")]
    pub frames: Vec<Frame>,
    #[prost(message, repeated, tag = "7")]
    pub stacks: Vec<Callstack>,
    #[prost(message, repeated, tag = "29")]
    pub annotation_texts: Vec<InternedText>,
}

#[derive(Message)]
pub struct InternedText {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(bytes, tag = "2")]
    pub text: Vec<u8>,
}

#[derive(Message)]
pub struct Frame {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub name_id: u64,
}

/// The outermost frame is first.
#[derive(Message)]
pub struct Callstack {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, repeated, tag = "2")]
    pub frames: Vec<u64>,
}

#[derive(Message)]
pub struct Sample {
    #[prost(uint32, tag = "2")]
    pub pid: u32,
    #[prost(uint32, tag = "3")]
    pub tid: u32,
    #[prost(uint64, optional, tag = "4")]
    pub stack: Option<u64>,
}

#[derive(Message)]
pub struct ProcessTree {
    #[prost(message, repeated, tag = "2")]
    pub threads: Vec<ListedThread>,
}

#[derive(Message)]
pub struct ListedThread {
    #[prost(int32, tag = "1")]
    pub tid: i32,
    #[prost(bytes, optional, tag = "2")]
    pub name: Option<Vec<u8>>,
}
