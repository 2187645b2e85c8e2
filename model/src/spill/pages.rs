//! An ordered map in pages, of which only the last few that were loaded stay in memory.

use super::Stored;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

const ENTRIES_IN_PAGE: usize = 128;
const LOADED_PAGES: usize = 64;

struct Page<K, V> {
    /// Sorted. Empty while the page is only in the file.
    entries: VecDeque<(K, V)>,
    changed: bool,
    offset: u64,
    length: usize,
    /// The bytes that it may use in the file.
    room: usize,
}

pub struct Pages<K, V> {
    /// Each under a key that is not above any of its own. None is without entries.
    pages: BTreeMap<K, Page<K, V>>,
    loaded: VecDeque<K>,
    count: usize,
    file: Option<File>,
    file_size: u64,
    error: Option<io::Error>,
}

impl<K, V> Default for Pages<K, V> {
    fn default() -> Self {
        Self { pages: BTreeMap::new(), loaded: VecDeque::new(), count: 0, file: None, file_size: 0, error: None }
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
        let position = page.entries.partition_point(|entry| entry.0 < key);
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
    pub fn get(&mut self, key: K) -> Option<&mut V> {
        let page = self.page_for(key)?;
        let position = page.entries.binary_search_by_key(&key, |entry| entry.0).ok()?;
        page.changed = true;
        Some(&mut page.entries[position].1)
    }

    #[cold]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let bound = self.bound_of(key)?;
        let page = self.load(bound)?;
        let position = page.entries.binary_search_by_key(&key, |entry| entry.0).ok()?;
        let (_, value) = page.entries.remove(position)?;
        page.changed = true;
        if page.entries.is_empty() {
            self.pages.remove(&bound);
            self.loaded.retain(|&other| other != bound);
        }
        self.count -= 1;
        if self.count == 0 {
            self.file_size = 0;
        }
        Some(value)
    }

    pub fn first_from(&mut self, key: K) -> Option<K> {
        let within = |page: &mut Page<K, V>| {
            page.entries.get(page.entries.partition_point(|entry| entry.0 < key)).map(|entry| entry.0)
        };
        self.page_for(key).and_then(within).or_else(|| {
            let next = *self.pages.range(key..).map(|page| page.0).find(|&&bound| bound > key)?;
            self.load(next).and_then(within)
        })
    }

    fn bound_of(&self, key: K) -> Option<K> {
        self.pages.range(..=key).next_back().map(|page| *page.0)
    }

    fn page_for(&mut self, key: K) -> Option<&mut Page<K, V>> {
        self.load(self.bound_of(key)?)
    }

    fn add_page(&mut self, entries: VecDeque<(K, V)>) {
        let bound = entries[0].0;
        self.make_room_for(bound);
        self.pages.insert(bound, Page { entries, changed: true, offset: 0, length: 0, room: 0 });
    }

    fn load(&mut self, bound: K) -> Option<&mut Page<K, V>> {
        if !self.loaded.iter().rev().any(|&loaded| loaded == bound) {
            self.make_room_for(bound);
            let page = self.pages.get_mut(&bound)?;
            let mut bytes = vec![0; page.length];
            let file = self.file.as_mut()?;
            let read = file.seek(SeekFrom::Start(page.offset)).and_then(|_| file.read_exact(&mut bytes));
            match read.and_then(|()| postcard::from_bytes(&bytes).map_err(io::Error::other)) {
                Ok(entries) => page.entries = entries,
                Err(error) => self.error = Some(error),
            }
        }
        self.pages.get_mut(&bound)
    }

    fn make_room_for(&mut self, bound: K) {
        if self.loaded.len() >= LOADED_PAGES
            && let Some(oldest) = self.loaded.pop_front()
            && let Err(error) = self.unload(oldest)
        {
            self.error = Some(error);
        }
        self.loaded.push_back(bound);
    }

    fn unload(&mut self, bound: K) -> io::Result<()> {
        let Some(page) = self.pages.get_mut(&bound) else { return Ok(()) };
        let entries = std::mem::take(&mut page.entries);
        if !std::mem::take(&mut page.changed) {
            return Ok(());
        }
        let bytes = postcard::to_allocvec(&entries).map_err(io::Error::other)?;
        page.length = bytes.len();
        if page.length > page.room {
            page.offset = self.file_size;
            page.room = page.length + page.length / 4;
            self.file_size += page.room as u64;
        }
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(page.offset))?;
        file.write_all(&bytes)
    }
}
