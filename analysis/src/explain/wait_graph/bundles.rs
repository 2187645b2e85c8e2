//! The edges that lead from sets with several members into the trees of the forest.
//!
//! Waiting threads that are in the same one such set, and wait in the same tree, are alike and only counted.

use super::forest::{Moved, TreeId};
use crate::explain::sets::SetId;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use tracemill_model::slot;

/// Where the blame that a bundle carries comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Source {
    Set(SetId),
    /// All the sets of one thread that is in several.
    Thread(u32),
}

type Counts = IndexMap<Source, u32, FxBuildHasher>;

/// The waiting members of one set.
#[derive(Default)]
pub struct Outlets {
    /// Where those wait that are in no other set of several members.
    pub trees: IndexSet<TreeId, FxBuildHasher>,
    pub other_threads: IndexSet<u32, FxBuildHasher>,
}

#[derive(Default)]
pub struct Bundles {
    /// How many threads are in all of them.
    pub threads: u32,
    by_tree: Vec<Counts>,
    /// By the set that the threads wait for.
    by_set: Vec<Counts>,
    outlets: Vec<Outlets>,
}

/// Says whether any are left.
fn adjust(counts: &mut Counts, source: Source, change: i32) -> bool {
    let count = counts.entry(source).or_default();
    *count = count.wrapping_add_signed(change);
    *count > 0 || counts.swap_remove(&source).is_none()
}

impl Bundles {
    pub fn leading_into(&self, tree: TreeId) -> impl Iterator<Item = (Source, u32)> {
        self.by_tree.get(tree as usize).into_iter().flatten().map(|(&source, &threads)| (source, threads))
    }

    /// `None` if no member of the set passes blame on through a bundle.
    #[inline]
    pub fn outlets(&self, set: SetId) -> Option<&Outlets> {
        self.outlets.get(set as usize).filter(|outlets| !outlets.trees.is_empty() || !outlets.other_threads.is_empty())
    }

    /// Adds a thread if `change` is 1, and takes it out if that is -1. It is a member of one set or more.
    pub fn change(&mut self, thread: u32, member_of: &[SetId], waits_at: SetId, tree: TreeId, change: i32) {
        let source = if let [set] = *member_of { Source::Set(set) } else { Source::Thread(thread) };
        self.threads = self.threads.wrapping_add_signed(change);
        adjust(slot(&mut self.by_set, waits_at as usize), source, change);
        self.count(source, tree, change);
        if source == Source::Thread(thread) {
            for &set in member_of {
                let threads = &mut slot(&mut self.outlets, set as usize).other_threads;
                _ = if change > 0 { threads.insert(thread) } else { threads.swap_remove(&thread) };
            }
        }
    }

    pub fn follow(&mut self, Moved { sets, from, to }: Moved) {
        if self.threads == 0 {
            return;
        }
        for &set in sets {
            let counts = std::mem::take(slot(&mut self.by_set, set as usize));
            for (&source, &count) in &counts {
                self.count(source, from, -(count as i32));
                self.count(source, to, count as i32);
            }
            self.by_set[set as usize] = counts;
        }
    }

    fn count(&mut self, source: Source, tree: TreeId, change: i32) {
        let has_any = adjust(slot(&mut self.by_tree, tree as usize), source, change);
        if let Source::Set(set) = source {
            let trees = &mut slot(&mut self.outlets, set as usize).trees;
            _ = if has_any { trees.insert(tree) } else { trees.swap_remove(&tree) };
        }
    }
}
