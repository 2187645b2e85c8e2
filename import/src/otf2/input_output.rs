//! File operations, as instants and as counts of the bytes read and written.

use super::marks::nth;
use super::{Step, UNDEFINED_REFERENCE};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use tracemill_formats::otf2::codes::{IO_READ, IO_WRITE, event::*};
use tracemill_sdk::Location;

/// The names of the I/O events, in order.
const NAMES: &str = "open,close,duplicate,seek,change flags,delete,,test,issue,,cancel,lock,unlock,try lock";

#[derive(Default)]
pub struct Transfers {
    /// The mode of each operation under way, by handle, matching id and thread. Score-P gives one id
    /// to all blocking calls.
    open: BTreeMap<(u64, u64, Location), u64>,
    /// The handles whose operations are on record, and so include those of the handles below them.
    used: FxHashSet<u64>,
}

impl Transfers {
    /// An operation that does not block may be ended by another thread.
    fn end(&mut self, handle: u64, id: u64, thread: Location) -> Option<u64> {
        self.open.remove(&(handle, id, thread)).or_else(|| {
            let (&key, _) = self.open.range((handle, id, Location(0))..=(handle, id, Location(u32::MAX))).next()?;
            self.open.remove(&key)
        })
    }
}

impl Step<'_, '_> {
    pub fn input_output(&mut self) {
        let [handle, second, third, fourth, fifth, _] = self.event.fields;
        let definitions = &self.archive.definitions;
        let id = self.event.id;
        let file_name = if id == IO_DELETE { definitions.file_name(second) } else { definitions.handle_name(handle) };
        let file = ("file", file_name.into());
        let name = format!("file {}", nth(NAMES, id - FIRST_IO));
        let transfers = &mut self.process.transfers;
        match id {
            IO_BEGIN => {
                transfers.open.insert((handle, fifth, self.at.location), second);
                transfers.used.insert(handle);
            }
            IO_COMPLETE => {
                let (name, counter) = match transfers.end(handle, third, self.at.location) {
                    Some(IO_READ) => ("file read", Some("Bytes read")),
                    Some(IO_WRITE) => ("file write", Some("Bytes written")),
                    Some(_) => ("file flush", None),
                    None => return self.count(UNDEFINED_REFERENCE),
                };
                let counted_above = definitions
                    .handle_parent(handle)
                    .is_some_and(|parent| parent != handle && transfers.used.contains(&parent));
                // A call that failed has a result of -1.
                let bytes = i64::try_from(second).ok();
                self.instant(name, [file, ("bytes", bytes.into())]);
                if let Some((counter, bytes)) = counter.zip(bytes).filter(|_| !counted_above) {
                    let counter = self.timeline.counter(counter, "bytes");
                    self.timeline.add(self.at.on(self.process.location), counter, bytes as f64);
                }
            }
            IO_CANCELLED => {
                transfers.end(handle, second, self.at.location);
                self.instant(&name, [file]);
            }
            IO_SEEK => self.instant(&name, [file, ("offset", fourth.into())]),
            _ => self.instant(&name, [file]),
        }
    }
}
