//! Who owns which bytes of a body.
//!
//! A chunk has no length, and a damaged one no end. Knowing where the others start keeps a thread
//! out of their events, and means that no byte is decoded twice.

use super::cursor::Cursor;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Owner {
    Reading {
        cursor: usize,
    },
    /// Neighbours are merged, so that memory does not follow the number of chunks.
    Done {
        end: u64,
    },
}

#[derive(Default)]
pub struct Chunks(BTreeMap<u64, Owner>);

impl Chunks {
    /// Starts a cursor on the chunk at `start`, unless those bytes are taken.
    pub fn claim(&mut self, start: u64, body_end: u64, cursor: usize, cursors: &mut [Cursor]) -> bool {
        match self.0.range(..=start).next_back() {
            Some((_, &Owner::Done { end })) if start < end => return false,
            Some((&other_start, &Owner::Reading { cursor: other })) => {
                if start == other_start || start < cursors[other].position {
                    return false;
                }
                cursors[other].chunk.end = cursors[other].chunk.end.min(start);
            }
            _ => {}
        }
        let end = self.0.range(start..).next().map_or(body_end, |(&next, _)| next.min(body_end));
        self.0.insert(start, Owner::Reading { cursor });
        cursors[cursor].enter(start..end);
        true
    }

    /// Marks bytes as read.
    pub fn finish(&mut self, Range { mut start, mut end }: Range<u64>) {
        self.0.remove(&start);
        if let Some(&Owner::Done { end: further }) = self.0.get(&end) {
            self.0.remove(&end);
            end = further;
        }
        if let Some((&earlier, &Owner::Done { end: reached })) = self.0.range(..start).next_back()
            && reached == start
        {
            start = earlier;
        }
        self.0.insert(start, Owner::Done { end });
    }
}
