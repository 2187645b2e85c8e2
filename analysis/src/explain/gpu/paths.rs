//! What can be to blame: call paths of hosts, and kernels. They are spelt so that ranks and steps can be compared.

use super::result::{Culpable, GpuCause, Harm};
use crate::explain::result::{Occurrence, Who};
use crate::tally::slot;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{CallPath, Location, Nanos, State};

/// A path is a cause once the cost in and below it, which no deeper cause has taken, reaches one of these shares.
const FOLDING_SHARES: [f64; 2] = [0.15, 0.03];
/// A culprit has this share of the worst one's cost.
const LEAST_CULPRIT: f64 = 0.05;
/// A word of this length is the hash of a compiled graph, which differs between ranks.
const HASH_LENGTH: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(usize);

impl Node {
    pub const HOST: Self = Self(0);
    pub const KERNELS: Self = Self(1);
    /// A late launch that is not traced to a function.
    pub const LATE_LAUNCH: Self = Self(2);
}

const ROOTS: [(&str, Culpable); 3] = [
    ("(other host code)", Culpable::OtherHostCode),
    ("(many kernels)", Culpable::ManyKernels),
    ("(host already behind)", Culpable::HostBehind),
];

/// Nanoseconds.
pub type Profile = FxHashMap<Node, f64>;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub cost: f64,
    pub gain: f64,
    /// How much longer it ran than on other ranks, which no gain can pass.
    pub excess: f64,
    pub worst: Option<Episode>,
}

/// One time that something kept a queue or a thread waiting.
#[derive(Clone, Copy)]
pub struct Episode {
    pub cost: f64,
    /// The thread that launched late, if that is known.
    pub launcher: Option<Location>,
    pub waiter: Location,
    pub start: Nanos,
    pub end: Nanos,
}

pub fn keep_worst(worst: &mut Option<Episode>, other: Option<Episode>) {
    if other.map(|other| other.cost) > worst.map(|worst| worst.cost) {
        *worst = other;
    }
}

/// By what is to blame, and in which process.
pub type Costs = BTreeMap<(Node, Location), Cost>;

#[derive(Default)]
pub struct Paths {
    /// The parent and the name of each node after the roots. A parent comes before its children.
    nodes: Vec<(Node, Arc<str>)>,
    children: FxHashMap<(Node, Arc<str>), Node>,
    of_path: Vec<Option<Node>>,
    of_kernel: Vec<Option<Node>>,
}

/// `None` for a frame that counts as its caller.
fn comparable(name: &str) -> Option<Arc<str>> {
    let is_hash = |word: &&str| {
        word.len() >= HASH_LENGTH && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if name.starts_with("ProfilerStep#") || name.starts_with("<built-in ") {
        return None;
    }
    Some(name.split(' ').find(is_hash).map_or_else(|| name.into(), |hash| name.replace(hash, "…").into()))
}

impl GpuCause {
    /// Whether a recorded call path is this cause's, in any step.
    pub fn is_at(&self, path: &CallPath) -> bool {
        let mut names = path.outwards().map(comparable).peekable();
        let counts_itself = names.peek().is_some_and(Option::is_some);
        counts_itself && names.flatten().eq(self.path.outwards().map(Arc::from))
    }
}

impl Paths {
    fn child(&mut self, parent: Node, name: Arc<str>) -> Node {
        *self.children.entry((parent, name.clone())).or_insert_with(|| {
            self.nodes.push((parent, name));
            Node(ROOTS.len() + self.nodes.len() - 1)
        })
    }

    /// Paths are at most some hundred frames deep.
    pub fn of_path(&mut self, catalog: &Catalog, path: PathId) -> Node {
        let Some(state) = catalog[path].state else { return Node::HOST };
        if let Some(known) = *slot(&mut self.of_path, path.index()) {
            return known;
        }
        let parent = self.of_path(catalog, catalog[path].parent);
        let node = comparable(&catalog[state].name).map_or(parent, |name| self.child(parent, name));
        *self.of_path[path.index()].insert(node)
    }

    pub fn of_kernel(&mut self, catalog: &Catalog, state: State) -> Node {
        if let Some(known) = *slot(&mut self.of_kernel, state.index()) {
            return known;
        }
        let node = self.child(Node::KERNELS, catalog[state].name.clone());
        *self.of_kernel[state.index()].insert(node)
    }

    fn entry(&self, node: Node) -> Option<&(Node, Arc<str>)> {
        self.nodes.get(node.0.checked_sub(ROOTS.len())?)
    }

    fn describe(&self, node: Node) -> (Culpable, CallPath) {
        let frames = Vec::from_iter(std::iter::successors(self.entry(node), |frame| self.entry(frame.0)));
        let path = frames.iter().rev().map(|frame| &frame.1).collect();
        match frames.last() {
            None => (ROOTS[node.0].1, CallPath::from_iter([ROOTS[node.0].0])),
            Some((Node::KERNELS, _)) => (Culpable::Kernel, path),
            Some(_) => (Culpable::Function, path),
        }
    }

    /// Many small callees are named by their caller.
    pub fn fold(&self, catalog: &Catalog, costs: &Costs, harm: Harm) -> Vec<GpuCause> {
        let count = ROOTS.len() + self.nodes.len();
        let mut own = vec![0.0; count];
        costs.iter().for_each(|((node, _), cost)| own[node.0] += cost.cost);
        let whole: f64 = own.iter().sum();
        let mut is_cause = Vec::from_iter((0..count).map(|index| index < ROOTS.len()));
        let mut cause_of = Vec::from_iter((0..count).map(Node));
        for share in FOLDING_SHARES {
            let mut untaken = own.clone();
            for (index, (parent, _)) in (ROOTS.len()..count).zip(&self.nodes).rev() {
                let is_taken = cause_of[index].0 >= ROOTS.len() && is_cause[cause_of[index].0];
                is_cause[index] |= !is_taken && untaken[index] > share * whole;
                if !is_cause[index] {
                    untaken[parent.0] += untaken[index];
                }
            }
            for (index, (parent, _)) in (ROOTS.len()..count).zip(&self.nodes) {
                cause_of[index] = if is_cause[index] { Node(index) } else { cause_of[parent.0] };
            }
        }
        let mut folded = BTreeMap::<Node, BTreeMap<Location, Cost>>::new();
        for ((node, process), part) in costs {
            let sum = folded.entry(cause_of[node.0]).or_default().entry(*process).or_default();
            sum.cost += part.cost;
            sum.gain += part.gain;
            sum.excess += part.excess;
            keep_worst(&mut sum.worst, part.worst);
        }
        folded.into_iter().filter_map(|(node, by_process)| self.cause(catalog, node, &by_process, harm)).collect()
    }

    fn cause(
        &self,
        catalog: &Catalog,
        node: Node,
        by_process: &BTreeMap<Location, Cost>,
        harm: Harm,
    ) -> Option<GpuCause> {
        let mut culprits = Vec::from_iter(
            by_process.iter().map(|(&process, own)| (catalog[process].process, own.cost.round() as Nanos)),
        );
        culprits.sort_by_key(|culprit| std::cmp::Reverse(culprit.1));
        let cost = culprits.iter().map(|culprit| culprit.1).fold(0, Nanos::saturating_add);
        let worst = culprits.first()?.1;
        culprits.retain(|culprit| culprit.1 as f64 >= LEAST_CULPRIT * worst as f64);
        let gains = by_process.values().map(|own| own.gain.min(own.excess));
        // Ranks are last in turn, but their devices are idle side by side.
        let gain = if harm == Harm::LateToCollective { gains.sum() } else { gains.fold(0.0, f64::max) };
        let (what, path) = self.describe(node);
        let episodes = by_process.iter().filter_map(|(&process, own)| Some((process, own.worst?)));
        let worst = episodes.max_by(|a, b| a.1.cost.total_cmp(&b.1.cost)).map(|(process, episode)| {
            let is_kernel = matches!(what, Culpable::Kernel | Culpable::ManyKernels);
            let late = Who::new(catalog, episode.launcher.filter(|_| !is_kernel).unwrap_or(process));
            Occurrence { late, waiter: Some(Who::new(catalog, episode.waiter)), time: episode.start..episode.end }
        });
        (cost > 0).then_some(GpuCause { worst, harm, what, path, cost, gain: gain.round() as Nanos, culprits })
    }
}
