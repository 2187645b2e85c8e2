//! Chains of waits with one culprit each, as trees of sets.
//!
//! A set whose only member waits for another set is that set's child. All that reaches a tree ends
//! at its root, so only the sum of each tree matters. Joining or splitting trees visits the smaller
//! side alone, and a chain of any length grows and shrinks at a constant cost.

use crate::explain::sets::{SetId, Waiters};
use tracemill_model::slot;

pub type TreeId = u32;

#[derive(Default)]
struct Node {
    tree: TreeId,
    waiters: Waiters,
    parent: Option<Edge>,
    children: Vec<SetId>,
}

#[derive(Clone, Copy)]
struct Edge {
    parent: SetId,
    /// Among the parent's children.
    position: usize,
    /// The thread that waits.
    member: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Tree {
    pub root: SetId,
    pub size: usize,
    pub waiters: Waiters,
}

/// A walk through a tree, one node at a time.
#[derive(Default)]
struct Walk {
    visited: Vec<SetId>,
    /// The node whose children are being listed, and the next of them.
    parent: usize,
    child: usize,
}

impl Walk {
    fn restart(&mut self, root: SetId) {
        self.visited.clear();
        self.visited.push(root);
        self.parent = 0;
        self.child = 0;
    }

    /// Says whether there was more to visit.
    fn step(&mut self, nodes: &[Node]) -> bool {
        let Some(&parent) = self.visited.get(self.parent) else { return false };
        match nodes[parent as usize].children.get(self.child) {
            Some(&child) => {
                self.visited.push(child);
                self.child += 1;
            }
            None => {
                self.parent += 1;
                self.child = 0;
            }
        }
        true
    }
}

/// Sets that have gone from one tree to another.
pub struct Moved<'a> {
    pub sets: &'a [SetId],
    pub from: TreeId,
    pub to: TreeId,
}

#[derive(Default)]
pub struct Forest {
    nodes: Vec<Node>,
    trees: Vec<Tree>,
    free: Vec<TreeId>,
    walks: [Walk; 2],
}

impl Forest {
    pub fn add(&mut self, set: SetId) {
        let tree = self.new_tree(Tree { root: set, size: 1, waiters: Waiters::default() });
        slot(&mut self.nodes, set as usize).tree = tree;
    }

    /// It must be a tree of its own.
    pub fn remove(&mut self, set: SetId) {
        self.free.push(self.tree_id(set));
    }

    #[inline]
    pub fn tree_id(&self, set: SetId) -> TreeId {
        self.nodes[set as usize].tree
    }

    #[inline]
    pub fn tree(&self, id: TreeId) -> &Tree {
        &self.trees[id as usize]
    }

    #[inline]
    pub fn tree_of(&self, set: SetId) -> &Tree {
        self.tree(self.tree_id(set))
    }

    #[inline]
    pub fn own_waiters(&self, set: SetId) -> Waiters {
        self.nodes[set as usize].waiters
    }

    /// The thread that makes a set the child of another.
    #[inline]
    pub fn waiting_member(&self, set: SetId) -> Option<u32> {
        self.nodes[set as usize].parent.map(|edge| edge.member)
    }

    /// The threads that make the edges of a set's tree.
    pub fn waiting_members(&mut self, set: SetId) -> Vec<u32> {
        self.walk_all(self.tree_of(set).root);
        self.walks[0].visited.iter().filter_map(|&set| self.waiting_member(set)).collect()
    }

    #[inline]
    pub fn add_waiters(&mut self, set: SetId, waiters: Waiters) {
        let node = &mut self.nodes[set as usize];
        node.waiters += waiters;
        self.trees[node.tree as usize].waiters += waiters;
    }

    /// `child` must be a root, and of another tree than `parent`.
    pub fn link(&mut self, child: SetId, parent: SetId, member: u32) -> Moved<'_> {
        let [lower, upper] = [child, parent].map(|set| self.tree_id(set));
        let [below, above] = [lower, upper].map(|id| *self.tree(id));
        let [from, to] = if below.size <= above.size { [lower, upper] } else { [upper, lower] };
        self.walk_all(self.tree(from).root);
        self.trees[to as usize] =
            Tree { root: above.root, size: above.size + below.size, waiters: above.waiters + below.waiters };
        self.free.push(from);
        let siblings = &mut self.nodes[parent as usize].children;
        siblings.push(child);
        self.nodes[child as usize].parent = Some(Edge { parent, position: siblings.len() - 1, member });
        self.relabel(0, from, to)
    }

    pub fn cut(&mut self, child: SetId) -> Option<Moved<'_>> {
        let Edge { parent, position, .. } = self.nodes[child as usize].parent.take()?;
        let siblings = &mut self.nodes[parent as usize].children;
        siblings.swap_remove(position);
        if let Some(&moved) = siblings.get(position)
            && let Some(edge) = &mut self.nodes[moved as usize].parent
        {
            edge.position = position;
        }
        let from = self.tree_id(child);
        let roots = [child, self.tree(from).root];
        self.walks.iter_mut().zip(roots).for_each(|(walk, root)| walk.restart(root));
        let smaller = [0, 1].into_iter().cycle().find(|&side| !self.walks[side].step(&self.nodes))?;
        let sets = &self.walks[smaller].visited;
        let waiters = sets.iter().fold(Waiters::default(), |sum, &set| sum + self.own_waiters(set));
        let size = sets.len();
        let rest = &mut self.trees[from as usize];
        *rest = Tree { root: roots[1 - smaller], size: rest.size - size, waiters: rest.waiters - waiters };
        let to = self.new_tree(Tree { root: roots[smaller], size, waiters });
        Some(self.relabel(smaller, from, to))
    }

    fn walk_all(&mut self, root: SetId) {
        self.walks[0].restart(root);
        while self.walks[0].step(&self.nodes) {}
    }

    fn relabel(&mut self, walk: usize, from: TreeId, to: TreeId) -> Moved<'_> {
        let sets = &self.walks[walk].visited;
        sets.iter().for_each(|&set| self.nodes[set as usize].tree = to);
        Moved { sets, from, to }
    }

    fn new_tree(&mut self, tree: Tree) -> TreeId {
        let id = self.free.pop().unwrap_or(self.trees.len() as TreeId);
        *slot(&mut self.trees, id as usize) = tree;
        id
    }
}
