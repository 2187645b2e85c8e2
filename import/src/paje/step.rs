//! What one line of a file does to a container.

use serde::{Deserialize, Serialize};
use tracemill_sdk::Value;
use tracemill_spill::{SortKey, Sortable};

/// The field `Value` of a line.
#[derive(Serialize, Deserialize)]
pub enum Named {
    /// A position among the model's values.
    Defined(u32),
    /// It is free text, unless a later line defines it.
    Text(Box<str>),
}

/// The fields that a writer has added to a line, by their names.
pub type Extras = Box<[(Box<str>, Value)]>;

/// One end of a link that we wrote for a message.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Message {
    Sent { to_rank: u32, tag: i32, bytes: u64 },
    Received { from_container: u32, tag: i32 },
}

/// One end of a link.
#[derive(Serialize, Deserialize)]
pub struct Link {
    pub value: Named,
    /// A hash of all that the two ends have in common. Other links may have it too.
    pub key: u64,
    /// It is the same for the two ends alone.
    pub number: u64,
    pub starts: bool,
    pub message: Option<Message>,
}

#[derive(Serialize, Deserialize)]
pub enum Action {
    Destroy,
    /// With `set`, it first ends the whole stack.
    Push {
        value: Named,
        set: bool,
        extras: Extras,
    },
    Pop,
    Reset,
    Event {
        value: Named,
        extras: Extras,
    },
    Set(f64),
    Add(f64),
    Link(Link),
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    /// As the file has it, in nanoseconds.
    pub time: i64,
    pub line: u64,
    pub container: u32,
    pub of_type: u32,
    pub action: Action,
}

impl Sortable for Step {
    fn key(&self) -> SortKey {
        (self.time, 0, self.line)
    }

    fn heap_bytes(&self) -> usize {
        let (value, extras) = match &self.action {
            Action::Push { value, extras, .. } | Action::Event { value, extras } => (value, &extras[..]),
            Action::Link(Link { value, .. }) => (value, &[][..]),
            _ => return 0,
        };
        let mut bytes = size_of_val(extras) + if let Named::Text(text) = value { text.len() } else { 0 };
        for (name, value) in extras {
            bytes += name.len() + if let Value::Text(text) = value { text.len() } else { 0 };
        }
        bytes
    }
}
