//! A whole timeline on disk, from which any view is read quickly and exactly.

mod tree;

pub use tree::{LabelBits, Search, View};

use super::labels::Label;
use super::lanes::{FIRST_SPAN_LANE, FUNCTION_LANE, INSTANT_LANE, Store};
use super::overview::Overview;
use super::pieces::{Arrow, Level, Mark};
use super::slices::{Key, Piece, Slices};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use std::collections::hash_map::Entry;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Builder};
use tracemill_analysis::explain::Jump;
use tracemill_sdk::{Location, Nanos};
use tracemill_spill::{BlockFile, Extent, ValueFile, budget};
use tree::Tree;

/// Each arrow is in two lists, so that a view need only read those of its own rows.
const LEAVING: u32 = 0;
const ARRIVING: u32 = 1;
/// More could not be told apart. Past this, the slowest that leaves each row in each slice is kept.
const MOST_ARROWS_IN_VIEW: usize = 3000;
/// A detail's number is where its text lies, with the length in the low bits.
const LENGTH_BITS: u32 = 16;
const RECENT_DETAILS: usize = 4096;
/// That read the lists of one view.
const MOST_THREADS: usize = 8;

pub struct Index {
    file: ValueFile,
    marks: FxHashMap<Key, Tree<Mark>>,
    levels: FxHashMap<Key, Tree<Level>>,
    arrows: FxHashMap<Key, Tree<Arrow>>,
    jumps: FxHashMap<Key, Tree<Jump>>,
    critical_path: FxHashMap<Key, Tree<Mark>>,
    recent_details: FxHashMap<String, u64>,
}

/// What a view has beside its lanes and counters.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Layers {
    arrows: bool,
    path: bool,
    jumps: bool,
}

/// A list that can be searched: a lane, or without one the arrows that leave a location.
pub type Searched = (Location, Option<u32>);

impl Index {
    pub fn new() -> io::Result<Self> {
        let (marks, levels, arrows, jumps, critical_path, recent_details) = Default::default();
        let file = ValueFile::new(BlockFile::create()?, budget::INDEX_BUFFER_BYTES);
        Ok(Self { file, marks, levels, arrows, jumps, critical_path, recent_details })
    }

    /// Must follow the last piece. Gives the sums of each list, which tell what rows and lanes there are.
    pub fn finish(&mut self, counts: &[u64]) -> io::Result<Overview> {
        let mut outline = Overview::new();
        for (&key, tree) in &mut self.marks {
            tree.finish(&mut self.file, counts);
            outline.marks.lists.insert(key, Vec::new());
        }
        for (&key, tree) in &mut self.levels {
            tree.finish(&mut self.file, counts);
            outline.levels.lists.insert(key, tree.sums(counts));
        }
        for (&key, tree) in &mut self.arrows {
            tree.finish(&mut self.file, counts);
            outline.arrows.lists.insert(key, Vec::new());
        }
        self.jumps.values_mut().for_each(|tree| tree.finish(&mut self.file, counts));
        self.critical_path.values_mut().for_each(|tree| tree.finish(&mut self.file, counts));
        self.file.flush().map(|()| outline)
    }

    pub fn view(&self, view: &View, rows: FxHashSet<Location>, layers: Layers, counts: &[u64]) -> io::Result<Overview> {
        let file = &self.file;
        let mut overview = Overview::new();
        overview.marks = Slices::of(read(&self.marks, &rows, view, file, counts)?, view.shift);
        overview.levels = Slices::of(read(&self.levels, &rows, view, file, counts)?, view.shift);
        for mark in overview.marks.lists.values().flatten().filter(|mark| mark.count == 1 && mark.detail > 0) {
            if let Entry::Vacant(text) = overview.details.entry(mark.detail) {
                let extent = Extent { offset: mark.detail >> LENGTH_BITS, length: (mark.detail as u16).into() };
                text.insert(file.read(extent)?);
            }
        }
        if layers.jumps {
            overview.jumps = Slices::of(read(&self.jumps, &rows, view, file, counts)?, view.shift);
        }
        if layers.path {
            overview.critical_path = Slices::of(read(&self.critical_path, &rows, view, file, counts)?, view.shift);
        }
        if layers.arrows {
            let mut lists = FxHashMap::default();
            for (&key, tree) in self.arrows.iter().filter(|(key, _)| rows.contains(&key.0)) {
                let mut arrows = tree.view_apart(view, file)?;
                arrows.retain(|arrow| key.1 == LEAVING || !rows.contains(&arrow.from));
                lists.insert(key, arrows);
            }
            overview.arrows = Slices::of(lists, None);
            overview.arrows.shrink_to(MOST_ARROWS_IN_VIEW, counts);
        }
        Ok(overview)
    }

    /// Several things may start at one instant. Gives how many of those match, and when the one at `position` among them ends.
    pub fn ties(&self, list: Searched, start: Nanos, labels: &[Label], position: u64) -> io::Result<(u64, Nanos)> {
        match (self.arrows.get(&(list.0, LEAVING)), list.1.map(|lane| &self.marks[&(list.0, lane)])) {
            (_, Some(marks)) => marks.ties(start, labels, position, &self.file),
            (Some(arrows), None) => arrows.ties(start, labels, position, &self.file),
            (None, None) => Ok((0, start)),
        }
    }

    /// When the find begins.
    pub fn find(&self, list: Searched, search: &mut Search) -> io::Result<Option<Nanos>> {
        let file = &self.file;
        Ok(match (self.arrows.get(&(list.0, LEAVING)), list.1.map(|lane| &self.marks[&(list.0, lane)])) {
            (_, Some(marks)) => marks.find(search, file)?.map(|mark| mark.start),
            (Some(arrows), None) => arrows.find(search, file)?.map(|arrow| arrow.start),
            (None, None) => None,
        })
    }
}

fn read<T: Piece + serde::Serialize + serde::de::DeserializeOwned + Send + Sync>(
    trees: &FxHashMap<Key, Tree<T>>,
    rows: &FxHashSet<Location>,
    view: &View,
    file: &ValueFile,
    counts: &[u64],
) -> io::Result<FxHashMap<Key, Vec<T>>> {
    let trees = Vec::from_iter(trees.iter().filter(|(key, _)| rows.contains(&key.0)));
    let next = AtomicUsize::new(0);
    let read_some = || -> io::Result<Vec<_>> {
        let untaken = std::iter::from_fn(|| trees.get(next.fetch_add(1, Relaxed)));
        untaken.map(|&(&key, tree)| Ok((key, tree.view(view, file, counts)?))).collect()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS).min(trees.len());
    thread::scope(|scope| {
        let helpers = Vec::from_iter((1..threads).map_while(|_| Builder::new().spawn_scoped(scope, read_some).ok()));
        let mut lists = FxHashMap::from_iter(read_some()?);
        for helper in helpers {
            lists.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(lists)
    })
}

impl Store for Index {
    const STATE_LANES: u32 = FUNCTION_LANE;
    const SPAN_LANES: u32 = INSTANT_LANE - FIRST_SPAN_LANE;

    fn mark(&mut self, key: Key, mark: Mark, counts: &[u64]) {
        self.marks.entry(key).or_default().push(mark, &mut self.file, counts);
    }

    fn level(&mut self, key: Key, level: Level) {
        self.levels.entry(key).or_default().push(level, &mut self.file, &[]);
    }

    fn arrow(&mut self, arrow: Arrow) {
        for key in [(arrow.from, LEAVING), (arrow.to, ARRIVING)] {
            self.arrows.entry(key).or_default().push(arrow, &mut self.file, &[]);
        }
    }

    fn jump(&mut self, from: Location, jump: Jump) {
        self.jumps.entry((from, 0)).or_default().push(jump, &mut self.file, &[]);
    }

    fn critical(&mut self, location: Location, mark: Mark) {
        self.critical_path.entry((location, 0)).or_default().push(mark, &mut self.file, &[]);
    }

    fn detail(&mut self, text: impl FnOnce() -> String) -> u64 {
        if self.recent_details.len() == RECENT_DETAILS {
            self.recent_details.clear();
        }
        *self.recent_details.entry(text()).or_insert_with_key(|text| {
            let Extent { offset, length } = self.file.append(text);
            offset << LENGTH_BITS | length
        })
    }
}
