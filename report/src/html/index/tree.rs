//! All the pieces of one list, in a tree on disk whose nodes hold the sums of what is below them.
//!
//! ```text
//! slices   |         |         |         |        A node that lies within one slice is not opened, so the work
//! nodes    [    ][    ][  ][  ][     ][   ]       for a view follows its width in pixels, and not its events.
//! opened         [][][]        [][][]
//! ```
//!
//! Nodes end at round times where they can, as slices do, so that few must be opened.

use super::super::labels::Label;
use super::super::slices::{Piece, merged, push_merging};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io;
use std::ops::{Range, RangeInclusive};
use tracemill_model::slot;
use tracemill_sdk::Nanos;
use tracemill_spill::{Extent, ValueFile};

const MOST_LEAF_PIECES: usize = 48;
const MOST_CHILDREN: usize = 12;
const FEW_PIECES: usize = 3000;

/// A bit for each label, which it shares with others.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct LabelBits([u64; 4]);

impl LabelBits {
    pub fn add(&mut self, label: Label) {
        let bit = label.0.wrapping_mul(0x9e37_79b9) >> 24;
        self.0[bit as usize / 64] |= 1 << (bit % 64);
    }

    fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }
}

#[derive(Serialize, Deserialize)]
struct Node<T> {
    /// When the first and the last of its pieces start, and when all have ended.
    first: Nanos,
    last: Nanos,
    end: Nanos,
    labels: LabelBits,
    sums: Vec<T>,
    /// Of a leaf its pieces, with times from `first`. Of any other node its children.
    contents: Extent,
    is_leaf: bool,
}

pub struct Tree<T> {
    pieces: Vec<T>,
    /// By height, the nodes that have no parent. The higher ones are the earlier.
    roots: Vec<Vec<Node<T>>>,
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self { pieces: Vec::new(), roots: Vec::new() }
    }
}

/// What to draw: a stretch of time, in slices of 2 to the power `shift`. Without that, nothing is merged.
pub struct View {
    pub time: RangeInclusive<Nanos>,
    pub shift: Option<u32>,
}

/// What to find: the earliest piece, or the latest, that starts within `starts` and has one of the labels.
pub struct Search<'a> {
    pub starts: Range<Nanos>,
    pub is_backwards: bool,
    pub bits: LabelBits,
    /// Sorted.
    pub labels: &'a [Label],
}

fn sums<T: Piece>(pieces: impl Iterator<Item = T>, counts: &[u64]) -> Vec<T> {
    let mut sums = Vec::<T>::new();
    for piece in pieces {
        match sums.iter_mut().find(|sum| sum.kind(Nanos::MAX) == piece.kind(Nanos::MAX)) {
            Some(sum) => sum.absorb(&piece),
            None => sums.push(piece),
        }
    }
    T::trim(&mut sums, counts);
    sums
}

/// How many of these go in the next node: those before the edge that the longest slices have. It is at least two,
/// which keeps the tree low.
fn count_before_roundest_edge<I>(items: &[I], start: impl Fn(&I) -> Nanos) -> usize {
    let roundness = |&count: &usize| (start(&items[count - 1]) ^ start(&items[count])).checked_ilog2();
    (2..items.len()).max_by_key(roundness).unwrap_or(items.len())
}

impl<T: Piece + Serialize + DeserializeOwned> Tree<T> {
    pub fn push(&mut self, piece: T, file: &mut ValueFile, counts: &[u64]) {
        self.pieces.push(piece);
        if self.pieces.len() > MOST_LEAF_PIECES {
            self.close_leaf(count_before_roundest_edge(&self.pieces, T::start), file, counts);
        }
    }

    /// Must follow the last piece.
    pub fn finish(&mut self, file: &mut ValueFile, counts: &[u64]) {
        if !self.pieces.is_empty() {
            self.close_leaf(self.pieces.len(), file, counts);
        }
    }

    fn close_leaf(&mut self, length: usize, file: &mut ValueFile, counts: &[u64]) {
        let mut node = Node::leaf(&mut self.pieces[..length], file, counts);
        self.pieces.drain(..length);
        for height in 0.. {
            let roots = slot(&mut self.roots, height);
            roots.push(node);
            if roots.len() <= MOST_CHILDREN {
                break;
            }
            let children = count_before_roundest_edge(roots, |root| root.first);
            node = Node::above(roots.drain(..children).as_slice(), file, counts);
        }
    }

    fn roots(&self) -> Vec<&Node<T>> {
        self.roots.iter().rev().flatten().collect()
    }

    /// The sums of the whole list.
    pub fn sums(&self, counts: &[u64]) -> Vec<T> {
        sums(self.roots().into_iter().flat_map(|root| &root.sums).copied(), counts)
    }

    pub fn view(&self, view: &View, file: &ValueFile, counts: &[u64]) -> io::Result<Vec<T>> {
        let mut found = Vec::new();
        collect(&self.roots(), view, file, &mut |piece| _ = push_merging(&mut found, piece, view.shift))?;
        Ok(match view.shift {
            Some(shift) => merged(&mut found, shift, counts),
            None => found,
        })
    }

    /// Merges nothing while there are few pieces, since those of one slice may still be drawn apart.
    pub fn view_apart(&self, view: &View, file: &ValueFile) -> io::Result<Vec<T>> {
        let mut found = Vec::new();
        collect(&self.roots(), view, file, &mut |piece| {
            let shift = view.shift.filter(|_| found.len() > FEW_PIECES);
            push_merging(&mut found, piece, shift);
        })?;
        Ok(found)
    }

    /// As [`super::Index::ties`].
    pub fn ties(&self, start: Nanos, labels: &[Label], position: u64, file: &ValueFile) -> io::Result<(u64, Nanos)> {
        let mut count = 0;
        let mut end = start;
        collect(&self.roots(), &View { time: start..=start, shift: None }, file, &mut |piece: T| {
            if piece.start() == start && labels.binary_search(&piece.label()).is_ok() {
                end = if count <= position { piece.end() } else { end };
                count += 1;
            }
        })?;
        Ok((count, end))
    }

    /// Narrows the search to what would be a better find.
    pub fn find(&self, search: &mut Search, file: &ValueFile) -> io::Result<Option<T>> {
        let mut best = None;
        find_among(self.roots(), search, file, &mut best)?;
        Ok(best)
    }
}

impl<T: Piece + Serialize + DeserializeOwned> Node<T> {
    fn leaf(pieces: &mut [T], file: &mut ValueFile, counts: &[u64]) -> Self {
        let first = pieces.iter().map(T::start).fold(Nanos::MAX, Nanos::min);
        let last = pieces.iter().map(T::start).fold(0, Nanos::max);
        let end = pieces.iter().map(T::end).fold(0, Nanos::max);
        let mut labels = LabelBits::default();
        pieces.iter().for_each(|piece| labels.add(piece.label()));
        let sums = sums(pieces.iter().copied(), counts);
        pieces.iter_mut().for_each(|piece| piece.move_by(first.wrapping_neg()));
        Self { first, last, end, labels, sums, contents: file.append(pieces), is_leaf: true }
    }

    fn above(children: &[Self], file: &mut ValueFile, counts: &[u64]) -> Self {
        let bits = |word: usize| children.iter().fold(0, |bits, child| bits | child.labels.0[word]);
        Self {
            first: children.iter().map(|child| child.first).fold(Nanos::MAX, Nanos::min),
            last: children.iter().map(|child| child.last).fold(0, Nanos::max),
            end: children.iter().map(|child| child.end).fold(0, Nanos::max),
            labels: LabelBits(std::array::from_fn(bits)),
            sums: sums(children.iter().flat_map(|child| &child.sums).copied(), counts),
            contents: file.append(children),
            is_leaf: false,
        }
    }

    fn pieces(&self, file: &ValueFile) -> io::Result<Vec<T>> {
        let mut pieces: Vec<T> = file.read(self.contents)?;
        pieces.iter_mut().for_each(|piece| piece.move_by(self.first));
        Ok(pieces)
    }
}

impl View {
    /// `next` is when the one after it starts.
    fn shows<T: Piece>(&self, start: Nanos, end: Nanos, next: Option<Nanos>) -> bool {
        let end = if T::LASTS_UNTIL_NEXT { next.unwrap_or(Nanos::MAX) } else { end };
        start <= *self.time.end() && end >= *self.time.start()
    }
}

fn collect<T: Piece + Serialize + DeserializeOwned>(
    nodes: &[&Node<T>],
    view: &View,
    file: &ValueFile,
    found: &mut dyn FnMut(T),
) -> io::Result<()> {
    for (index, node) in nodes.iter().enumerate() {
        let is_in_one_slice =
            |shift| node.first >> shift == node.last >> shift && (node.end - node.first) >> shift == 0;
        if !view.shows::<T>(node.first, node.end, nodes.get(index + 1).map(|next| next.first)) {
            continue;
        } else if view.shift.is_some_and(is_in_one_slice) {
            node.sums.iter().for_each(|&sum| found(sum));
        } else if node.is_leaf {
            let pieces = node.pieces(file)?;
            for (index, piece) in pieces.iter().enumerate() {
                if view.shows::<T>(piece.start(), piece.end(), pieces.get(index + 1).map(T::start)) {
                    found(*piece);
                }
            }
        } else {
            let children: Vec<Node<T>> = file.read(node.contents)?;
            collect(&Vec::from_iter(&children), view, file, found)?;
        }
    }
    Ok(())
}

fn find_among<T: Piece + Serialize + DeserializeOwned>(
    mut nodes: Vec<&Node<T>>,
    search: &mut Search,
    file: &ValueFile,
    best: &mut Option<T>,
) -> io::Result<()> {
    if search.is_backwards {
        nodes.reverse();
    }
    for node in nodes {
        if node.first >= search.starts.end || node.last < search.starts.start || !node.labels.meets(&search.bits) {
            continue;
        } else if !node.is_leaf {
            let children: Vec<Node<T>> = file.read(node.contents)?;
            find_among(children.iter().collect(), search, file, best)?;
            continue;
        }
        for piece in node.pieces(file)? {
            if search.starts.contains(&piece.start()) && search.labels.binary_search(&piece.label()).is_ok() {
                *best = Some(piece);
                match search.is_backwards {
                    true => search.starts.start = piece.start() + 1,
                    false => search.starts.end = piece.start(),
                }
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::super::pieces::{Level, Mark};
    use super::*;
    use std::collections::BTreeMap;

    const COUNTS: [u64; 8] = [0; 8];

    fn indexed<T: Piece + Serialize + DeserializeOwned>(pieces: &[T]) -> (Tree<T>, ValueFile) {
        let mut file = ValueFile::new(Default::default(), tracemill_spill::budget::INDEX_BUFFER_BYTES);
        let mut tree = Tree::default();
        pieces.iter().for_each(|&piece| tree.push(piece, &mut file, &COUNTS));
        tree.finish(&mut file, &COUNTS);
        file.flush().unwrap();
        (tree, file)
    }

    /// Mostly short, and in bursts.
    fn marks(random: &mut fastrand::Rng) -> Vec<Mark> {
        let mut time = 0;
        let marks = (0..20_000).map(|_| {
            let [gap, length] = [(); 2].map(|()| random.u64(..if random.clone().u8(..) == 0 { 100_000 } else { 30 }));
            time += gap + length;
            Mark::new(time - length, time, Label(if random.u16(..2000) == 0 { 7 } else { random.u32(1..4) }), 0)
        });
        marks.collect()
    }

    #[test]
    fn every_view_has_the_sums_of_a_brute_force() {
        let mut random = fastrand::Rng::with_seed(3);
        let all = marks(&mut random);
        let (tree, file) = indexed(&all);
        for shift in 0..22 {
            let start = random.u64(..all[all.len() - 1].start) >> shift << shift;
            let time = start..=start + (500 << shift) - 1;
            let found = tree.view(&View { time: time.clone(), shift: Some(shift) }, &file, &COUNTS).unwrap();
            let by_slice = |marks: &[Mark]| {
                let mut sums = BTreeMap::<_, [u64; 2]>::new();
                for mark in marks.iter().filter(|mark| time.contains(&mark.start)) {
                    let sum = sums.entry((mark.start >> shift, mark.label)).or_default();
                    *sum = [sum[0] + mark.count, sum[1] + mark.busy];
                }
                sums
            };
            assert_eq!(by_slice(&found), by_slice(&all), "slices of 2 to the {shift}");
            let long = all.iter().filter(|mark| mark.busy >> shift > 0);
            assert!(
                long.filter(|mark| mark.end >= start && mark.start <= *time.end()).all(|mark| found.contains(mark))
            );
        }
    }

    #[test]
    fn a_search_finds_each_match_in_both_directions() {
        let all = marks(&mut fastrand::Rng::with_seed(4));
        let (tree, file) = indexed(&all);
        let rare = Vec::from_iter(all.iter().filter(|mark| mark.label == Label(7)));
        let mut bits = LabelBits::default();
        bits.add(Label(7));
        let find = |starts, is_backwards| {
            tree.find(&mut Search { starts, is_backwards, bits, labels: &[Label(7)] }, &file).unwrap()
        };
        assert!(rare.len() > 3);
        for pair in rare.windows(2) {
            assert_eq!(find(pair[0].start + 1..Nanos::MAX, false).as_ref(), Some(pair[1]));
            assert_eq!(find(0..pair[1].start, true).as_ref(), Some(pair[0]));
        }
        assert_eq!(find(0..rare[0].start, true), None);
    }

    #[test]
    fn a_counter_keeps_the_value_from_before_the_view() {
        let level = |index: u32| Level { start: u64::from(index) * 100, least: 0.0, most: 0.0, last: index.into() };
        let (tree, file) = indexed(&Vec::from_iter((0..1000).map(level)));
        for index in 0..1000 {
            let start = level(index).start;
            let found = tree.view(&View { time: start + 10..=start + 20, shift: None }, &file, &[]).unwrap();
            assert_eq!(found.last().map(|level| level.last), Some(index.into()));
        }
    }
}
