//! An ordered map in pages, of which only the last few that were loaded stay in memory.

use crate::budget::{ENTRIES_IN_PAGE, LOADED_PAGES};
use crate::{BlockFile, Extent, encode, failure};
use std::collections::{BTreeMap, VecDeque};
use std::io;
use tracemill_model::Stored;

struct Page<K, V> {
    /// They are sorted by key. There are none while the page is only in the file.
    entries: VecDeque<(K, V)>,
    /// The entries differ from those in the file.
    changed: bool,
    stored: Extent,
    /// How long it may grow before it must move to another place in the file.
    room: u64,
}

pub struct Pages<K, V> {
    /// Each page is under its bound, a key that is not above any of its own. No page is without entries.
    pages: BTreeMap<K, Page<K, V>>,
    /// The bounds of the pages in memory, from the oldest to the newest.
    loaded: VecDeque<K>,
    count: usize,
    file: BlockFile,
    /// The first failure, until it is taken.
    error: Option<io::Error>,
}

impl<K, V> Default for Pages<K, V> {
    fn default() -> Self {
        Self { pages: BTreeMap::new(), loaded: VecDeque::new(), count: 0, file: BlockFile::default(), error: None }
    }
}

impl<K: Copy + Ord, V> Page<K, V> {
    /// Where the key is, or else where it would go.
    fn position(&self, key: K) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&key, |&(key, _)| key)
    }

    fn first_from(&self, key: K) -> Option<K> {
        let (Ok(position) | Err(position)) = self.position(key);
        self.entries.get(position).map(|&(key, _)| key)
    }
}

impl<K: Stored + Copy + Ord, V: Stored> Pages<K, V> {
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn take_error(&mut self) -> Option<io::Error> {
        self.error.take()
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.count += 1;
        let Some(page) = self.page_for(key) else { return self.add_page([(key, value)].into()) };
        let (Ok(position) | Err(position)) = page.position(key);
        page.entries.insert(position, (key, value));
        page.changed = true;
        if page.entries.len() > ENTRIES_IN_PAGE {
            // Keys mostly rise, and then the page that is left behind should be full.
            let upper =
                page.entries.split_off(if position == ENTRIES_IN_PAGE { position } else { ENTRIES_IN_PAGE / 2 });
            self.add_page(upper);
        }
    }

    #[cold]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let bound = self.bound_of(key)?;
        let page = self.load(bound)?;
        let position = page.position(key).ok()?;
        let (_, value) = page.entries.remove(position)?;
        page.changed = true;
        if page.entries.is_empty() {
            self.pages.remove(&bound);
            self.loaded.retain(|&other| other != bound);
        }
        self.count -= 1;
        if self.count == 0 {
            self.file.clear();
        }
        Some(value)
    }

    pub fn first_from(&mut self, key: K) -> Option<K> {
        self.page_for(key).and_then(|page| page.first_from(key)).or_else(|| {
            let next = self.pages.range(key..).map(|(&bound, _)| bound).find(|&bound| bound > key)?;
            self.load(next)?.first_from(key)
        })
    }

    fn bound_of(&self, key: K) -> Option<K> {
        self.pages.range(..=key).next_back().map(|(&bound, _)| bound)
    }

    fn page_for(&mut self, key: K) -> Option<&mut Page<K, V>> {
        self.load(self.bound_of(key)?)
    }

    fn add_page(&mut self, entries: VecDeque<(K, V)>) {
        let (bound, _) = entries[0];
        self.make_room_for(bound);
        self.pages.insert(bound, Page { entries, changed: true, stored: Extent::default(), room: 0 });
    }

    fn load(&mut self, bound: K) -> Option<&mut Page<K, V>> {
        if !self.loaded.iter().rev().any(|&loaded| loaded == bound) {
            self.make_room_for(bound);
            let page = self.pages.get_mut(&bound)?;
            let mut bytes = Vec::new();
            let read = self.file.read(page.stored, &mut bytes);
            match read.and_then(|()| postcard::from_bytes(&bytes).map_err(|cause| failure(None, cause))) {
                Ok(entries) => page.entries = entries,
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
        self.pages.get_mut(&bound)
    }

    fn make_room_for(&mut self, bound: K) {
        if self.loaded.len() >= LOADED_PAGES
            && let Some(oldest) = self.loaded.pop_front()
            && let Err(error) = self.unload(oldest)
        {
            self.error.get_or_insert(error);
        }
        self.loaded.push_back(bound);
    }

    fn unload(&mut self, bound: K) -> io::Result<()> {
        let Some(page) = self.pages.get_mut(&bound) else { return Ok(()) };
        let entries = std::mem::take(&mut page.entries);
        if !std::mem::take(&mut page.changed) {
            return Ok(());
        }
        let mut bytes = Vec::new();
        encode(&entries, &mut bytes)?;
        page.stored.length = bytes.len() as u64;
        if page.stored.length > page.room {
            page.room = page.stored.length + page.stored.length / 4;
            page.stored.offset = self.file.reserve(page.room).offset;
        }
        self.file.write(page.stored.offset, &bytes)
    }
}
