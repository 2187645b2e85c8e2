//! The fields of XPlane's small messages that are read. Texts are bytes, since a name need not be UTF-8.

pub use prost::Message;

#[derive(Message)]
pub struct Event {
    #[prost(int64, tag = "1")]
    pub metadata: i64,
    #[prost(int64, tag = "2")]
    pub offset_ps: i64,
    #[prost(int64, tag = "3")]
    pub duration_ps: i64,
    #[prost(message, repeated, tag = "4")]
    pub stats: Vec<Stat>,
    /// It stands for this many events, and has no time.
    #[prost(int64, optional, tag = "5")]
    pub occurrences: Option<i64>,
}

#[derive(Message)]
pub struct Stat {
    #[prost(int64, tag = "1")]
    pub metadata: i64,
    #[prost(double, optional, tag = "2")]
    pub double: Option<f64>,
    #[prost(uint64, optional, tag = "3")]
    pub unsigned: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub signed: Option<i64>,
    #[prost(bytes, optional, tag = "5")]
    pub text: Option<Vec<u8>>,
    /// The value is the name of the stat with this id.
    #[prost(uint64, optional, tag = "7")]
    pub reference: Option<u64>,
}

/// An entry of the map of events' names, or of stats'.
#[derive(Message)]
pub struct Entry {
    #[prost(int64, tag = "1")]
    pub id: i64,
    #[prost(message, optional, tag = "2")]
    pub metadata: Option<Metadata>,
}

#[derive(Message)]
pub struct Metadata {
    #[prost(bytes, tag = "2")]
    pub name: Vec<u8>,
    #[prost(bytes, tag = "4")]
    pub display_name: Vec<u8>,
    /// Those that all its events share.
    #[prost(message, repeated, tag = "5")]
    pub stats: Vec<Stat>,
}
