//! Root causes: a culprit that is itself waiting passes its share on to its own culprits.
//!
//! ```text
//!   a ─► {b}   b ─► {c}   c ─► {d, e}   d ─► {f}        a, b, c and d wait. {b} and {c} have one member, and so
//!   └────── one tree ──────────┘  └ junction ┘          are a tree under {d, e}. That gets 3 waiters: e is the
//!                                                       cause of 1.5, and f of the other 1.5 and of d's own
//! ```
//!
//! The `forest` is kept up to date edge by edge. The `junctions` are solved again downstream of each change, so the
//! events of one rank cost nothing for the thousand others that a collective also waits for.

mod bundles;
mod flows;
mod forest;
mod junctions;

pub use flows::Flows;

use super::sets::{Set, SetId, Sets, Waiters};
use bundles::{Bundles, Source};
use forest::Forest;
use indexmap::{IndexMap, IndexSet};
use junctions::Junctions;
use rustc_hash::FxBuildHasher;
use tracemill_model::slot;
use tracemill_sdk::Nanos;

/// How one waiting thread is in the graph.
#[derive(Default)]
struct Edges {
    waits_at: SetId,
    /// The sets that it makes children of that one, and the others that it is a member of.
    children: Vec<SetId>,
    shared: Vec<SetId>,
}

#[derive(Default)]
pub struct WaitGraph {
    forest: Forest,
    /// By location.
    edges: Vec<Edges>,
    bundles: Bundles,
    junctions: Junctions,
    /// A set of each tree whose root may now get or pass on something else.
    touched: Vec<SetId>,
    /// The roots of those trees, and of all that are downstream of them.
    affected: IndexSet<SetId, FxBuildHasher>,
    /// There were bundles when it was last solved.
    had_bundles: bool,
    /// By set, what reaches its tree through bundles. It is 0 unless the set is a root.
    from_bundles: Vec<Waiters>,
    /// By root, what reaches the threads on a cycle that wait in its tree.
    lost_at: IndexMap<SetId, Waiters, FxBuildHasher>,
    /// What reaches any cycle.
    pub lost: Waiters,
}

impl WaitGraph {
    pub fn add_set(&mut self, set: SetId) {
        self.forest.add(set);
        *slot(&mut self.from_bundles, set as usize) = Waiters::default();
    }

    /// Only right after [`Self::solve`], when no edge is left on it.
    pub fn remove_set(&mut self, set: SetId) {
        self.forest.remove(set);
    }

    #[inline]
    pub fn add_waiters(&mut self, set: SetId, waiters: Waiters) {
        self.forest.add_waiters(set, waiters);
        if waiters.all != 0.0 && (self.forest.tree_of(set).size > 1 || self.bundles.outlets(set).is_some()) {
            self.touched.push(set);
        }
    }

    #[inline]
    pub fn members_change(&mut self, set: SetId) {
        if self.bundles.outlets(set).is_some() {
            self.touched.push(set);
        }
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
        if !edges.shared.is_empty() {
            self.bundles.change(thread, &edges.shared, edges.waits_at, self.forest.tree_id(edges.waits_at), -1);
            self.touched.push(edges.waits_at);
            edges.shared.clear();
        }
    }

    /// Adds a waiting thread that is in none yet. With each of its sets comes whether it is the only member.
    pub fn add_thread(&mut self, thread: u32, waits_at: SetId, member_of: impl Iterator<Item = (SetId, bool)>) {
        let edges = slot(&mut self.edges, thread as usize);
        edges.waits_at = waits_at;
        for (set, is_alone) in member_of {
            if is_alone && self.forest.tree_id(set) != self.forest.tree_id(waits_at) {
                self.bundles.follow(self.forest.link(set, waits_at, thread));
                edges.children.push(set);
                self.from_bundles[set as usize] = Waiters::default();
                self.lost_at.swap_remove(&set);
            } else {
                edges.shared.push(set);
            }
        }
        if !edges.shared.is_empty() {
            self.bundles.change(thread, &edges.shared, waits_at, self.forest.tree_id(waits_at), 1);
        }
        self.touched.push(waits_at);
    }

    /// Tells the root of each tree what is passed on to it, from now until the next change. `inflow` says where a set keeps that.
    #[inline]
    pub fn solve(&mut self, sets: &mut Sets, now: Nanos, inflow: impl Fn(&mut Set) -> &mut Waiters) {
        if self.touched.is_empty() {
            return;
        }
        if self.bundles.threads > 0 || self.had_bundles {
            self.solve_junctions(sets);
            while self.split_trees_on_cycles() {
                self.solve_junctions(sets);
            }
            self.had_bundles = self.bundles.threads > 0;
            self.lost = self.lost_at.values().fold(Waiters::default(), |sum, &lost| sum + lost);
        }
        for set in self.touched.drain(..) {
            let tree = self.forest.tree_of(set);
            let from_children = tree.waiters - self.forest.own_waiters(tree.root);
            *inflow(sets.at(tree.root, now)) = from_children + self.from_bundles[tree.root as usize];
        }
    }

    fn find_affected(&mut self) {
        self.affected.clear();
        self.affected.extend(self.touched.drain(..).map(|set| self.forest.tree_of(set).root));
        while let Some(&root) = self.affected.get_index(self.touched.len()) {
            self.touched.push(root);
            let Some(outlets) = self.bundles.outlets(root) else { continue };
            for &tree in &outlets.trees {
                self.affected.insert(self.forest.tree(tree).root);
            }
            for &thread in &outlets.other_threads {
                self.affected.insert(self.forest.tree_of(self.edges[thread as usize].waits_at).root);
            }
        }
    }

    /// A cycle lies wholly among the affected trees or wholly outside them, where nothing has changed.
    fn solve_junctions(&mut self, sets: &Sets) {
        self.find_affected();
        self.junctions.clear(sets.all.len());
        for &root in &self.affected {
            self.from_bundles[root as usize] = Waiters::default();
            if !self.lost_at.is_empty() {
                self.lost_at.swap_remove(&root);
            }
            for (source, threads) in self.bundles.leading_into(self.forest.tree_id(root)) {
                match source {
                    Source::Set(set) => self.junctions.add(threads, root, &[set]),
                    Source::Thread(thread) => self.junctions.add(1, root, &self.edges[thread as usize].shared),
                }
            }
        }
        let waiters = |set: SetId| self.forest.tree_of(set).waiters + self.from_bundles[set as usize];
        self.junctions.solve(|set| (waiters(set), sets.get(set).members));
        for &root in &self.affected {
            self.from_bundles[root as usize] = self.junctions.passed_on(root);
        }
        for intermediary in self.junctions.intermediaries.iter().filter(|intermediary| intermediary.on_cycle) {
            *self.lost_at.entry(intermediary.waits_at).or_default() += intermediary.received;
        }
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
