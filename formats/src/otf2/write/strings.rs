//! Numbers texts, in bounded memory.

use rustc_hash::FxHashMap;
use std::io;
use tracemill_model::limits;

/// Past this, repeated texts are defined again instead of being remembered.
const REMEMBERED_TEXT: usize = 4 << 20;

#[derive(Default)]
pub struct Strings {
    known: FxHashMap<Box<str>, u32>,
    remembered_bytes: usize,
    pub count: u32,
    /// How many had to be changed.
    pub altered: u64,
}

impl Strings {
    /// The number of a text and, if that is new, what to define it as.
    pub fn number<'a>(&mut self, text: &'a str) -> io::Result<(u32, Option<&'a str>)> {
        if let Some(&id) = self.known.get(text) {
            return Ok((id, None));
        }
        let kept = crate::shared::buffer::shortened(text, 2 * limits::NAME_BYTES);
        self.altered += u64::from(kept.len() < text.len() || text.contains('\0'));
        self.remembered_bytes += text.len() + 48;
        if self.remembered_bytes > REMEMBERED_TEXT {
            self.known = FxHashMap::default();
            self.remembered_bytes = 0;
        }
        let id = self.unused_number()?;
        self.known.insert(text.into(), id);
        Ok((id, Some(kept)))
    }

    pub fn unused_number(&mut self) -> io::Result<u32> {
        let next = self.count.checked_add(1);
        let next = next.ok_or_else(|| io::Error::other("more different texts than OTF2 can number"))?;
        Ok(std::mem::replace(&mut self.count, next))
    }
}
