//! Root causes: a culprit that is itself waiting passes its share on to its own culprits.
//!
//! ```text
//!   a ─► {b}   b ─► {c}   c ─► {d, e}   d ─► {f}        a, b, c and d wait. {b} and {c} have one member, and so
//!   └────── one tree ──────────┘  └ junction ┘          are a tree under {d, e}. That gets 3 waiters: e is the
//!                                                       cause of 1.5, and f of the other 1.5 and of d's own
//! ```
//!
//! The `forest` is kept up to date edge by edge. The `junctions` are solved again at each change.

mod flows;
mod forest;
mod junctions;

pub use flows::Flows;

use super::sets::{Set, SetId, Sets, Waiters};
use crate::tally::slot;
use forest::{Forest, Moved, TreeId};
use indexmap::{IndexMap, IndexSet};
use junctions::Junctions;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tracemill_sdk::Nanos;

/// How one waiting thread is in the graph.
#[derive(Default)]
struct Edges {
    waits_at: SetId,
    /// The sets that it makes children of that one, and the others that it is a member of.
    children: Vec<SetId>,
    shared: Vec<SetId>,
}

/// The waiting threads that are in just one set of several members, counted by that set and by what they wait for.
#[derive(Default)]
struct Bundles {
    by_tree: IndexMap<(SetId, TreeId), u32, FxBuildHasher>,
    /// By the set that they wait for.
    by_set: Vec<FxHashMap<SetId, u32>>,
}

impl Bundles {
    fn change(&mut self, member_of: SetId, waits_at: SetId, tree: TreeId, change: i32) {
        let own = slot(&mut self.by_set, waits_at as usize);
        let count = own.entry(member_of).or_default();
        *count = count.wrapping_add_signed(change);
        if *count == 0 {
            own.remove(&member_of);
        }
        Self::count(&mut self.by_tree, (member_of, tree), change);
    }

    fn follow(&mut self, Moved { sets, from, to }: Moved) {
        for (&member_of, &count) in sets.iter().filter_map(|&set| self.by_set.get(set as usize)).flatten() {
            Self::count(&mut self.by_tree, (member_of, from), -(count as i32));
            Self::count(&mut self.by_tree, (member_of, to), count as i32);
        }
    }

    fn count(counts: &mut IndexMap<(SetId, TreeId), u32, FxBuildHasher>, key: (SetId, TreeId), change: i32) {
        let count = counts.entry(key).or_default();
        *count = count.wrapping_add_signed(change);
        if *count == 0 {
            counts.swap_remove(&key);
        }
    }
}

#[derive(Default)]
pub struct WaitGraph {
    forest: Forest,
    /// By location.
    edges: Vec<Edges>,
    bundles: Bundles,
    /// The waiting threads that are in several sets of several members.
    unbundled: IndexSet<u32, FxBuildHasher>,
    junctions: Junctions,
    /// A set of each tree whose root may now get something else.
    touched: Vec<SetId>,
    has_changed: bool,
    /// What reaches a cycle.
    pub lost: Waiters,
}

impl WaitGraph {
    pub fn add_set(&mut self, set: SetId) {
        self.forest.add(set);
    }

    /// Only right after [`Self::solve`], when no edge is left on it.
    pub fn remove_set(&mut self, set: SetId) {
        self.forest.remove(set);
    }

    #[inline]
    pub fn add_waiters(&mut self, set: SetId, waiters: Waiters) {
        self.forest.add_waiters(set, waiters);
        if self.forest.tree_of(set).size > 1 {
            self.touched.push(set);
        }
        self.has_changed = true;
    }

    #[inline]
    pub fn members_change(&mut self) {
        self.has_changed = true;
    }

    /// The thread that is taken to be the only member of a set.
    #[inline]
    pub fn sole_waiting_member(&self, set: SetId) -> Option<u32> {
        self.forest.waiting_member(set)
    }

    pub fn remove_thread(&mut self, thread: u32) {
        let edges = slot(&mut self.edges, thread as usize);
        for child in edges.children.drain(..) {
            self.touched.extend([child, edges.waits_at]);
            self.forest.cut(child).into_iter().for_each(|moved| self.bundles.follow(moved));
        }
        match edges.shared[..] {
            [] => {}
            [set] => self.bundles.change(set, edges.waits_at, self.forest.tree_id(edges.waits_at), -1),
            _ => _ = self.unbundled.swap_remove(&thread),
        }
        edges.shared.clear();
        self.has_changed = true;
    }

    /// Adds a waiting thread that is in none yet. With each of its sets comes whether it is the only member.
    pub fn add_thread(&mut self, thread: u32, waits_at: SetId, member_of: impl Iterator<Item = (SetId, bool)>) {
        let edges = slot(&mut self.edges, thread as usize);
        edges.waits_at = waits_at;
        for (set, is_alone) in member_of {
            if is_alone && self.forest.tree_id(set) != self.forest.tree_id(waits_at) {
                self.bundles.follow(self.forest.link(set, waits_at, thread));
                self.touched.push(waits_at);
                edges.children.push(set);
            } else {
                edges.shared.push(set);
            }
        }
        match edges.shared[..] {
            [] => {}
            [set] => self.bundles.change(set, waits_at, self.forest.tree_id(waits_at), 1),
            _ => _ = self.unbundled.insert(thread),
        }
        self.has_changed = true;
    }

    /// Tells the root of each tree what is passed on to it, from now until the next change. `inflow` says where a set keeps that.
    #[inline]
    pub fn solve(&mut self, sets: &mut Sets, now: Nanos, inflow: impl Fn(&mut Set) -> &mut Waiters) {
        let has_junctions = !(self.bundles.by_tree.is_empty() && self.unbundled.is_empty());
        if !std::mem::take(&mut self.has_changed) {
            return;
        }
        if has_junctions || !self.junctions.intermediaries.is_empty() {
            self.solve_junctions(sets);
            while self.split_trees_on_cycles() {
                self.solve_junctions(sets);
            }
            self.touched.extend(self.junctions.intermediaries.iter().map(|intermediary| intermediary.waits_at));
            self.lost = self.junctions.lost();
        }
        for set in self.touched.drain(..) {
            let tree = self.forest.tree_of(set);
            let from_children = tree.waiters - self.forest.own_waiters(tree.root);
            *inflow(sets.at(tree.root, now)) = from_children + self.junctions.passed_on(tree.root);
        }
    }

    fn solve_junctions(&mut self, sets: &Sets) {
        self.touched.extend(self.junctions.intermediaries.iter().map(|intermediary| intermediary.waits_at));
        self.junctions.clear(sets.all.len());
        for (&(member_of, tree), &threads) in &self.bundles.by_tree {
            self.junctions.add(threads, self.forest.tree(tree).root, std::iter::once(member_of));
        }
        for edges in self.unbundled.iter().map(|&thread| &self.edges[thread as usize]) {
            self.junctions.add(1, self.forest.tree_of(edges.waits_at).root, edges.shared.iter().copied());
        }
        self.junctions.solve(|set| (self.forest.tree_of(set).waiters, sets.get(set).members));
    }

    /// Blame stops at the first thread of a cycle that it reaches, which a tree's sum cannot tell.
    /// Says whether there was such a tree.
    fn split_trees_on_cycles(&mut self) -> bool {
        let on_cycles = self.junctions.intermediaries.iter().filter(|intermediary| intermediary.on_cycle);
        let mut roots = Vec::from_iter(on_cycles.map(|intermediary| intermediary.waits_at));
        roots.sort_unstable();
        roots.dedup();
        let threads = Vec::from_iter(roots.into_iter().flat_map(|root| self.forest.waiting_members(root)));
        for &thread in &threads {
            let Edges { waits_at, ref children, ref shared } = self.edges[thread as usize];
            let member_of = [&children[..], shared].concat();
            self.remove_thread(thread);
            self.add_thread(thread, waits_at, member_of.into_iter().map(|set| (set, false)));
        }
        !threads.is_empty()
    }
}
