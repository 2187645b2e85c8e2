//! Time in each function and call path, whether its frames were recorded or sampled.

use crate::calls::depth_first;
use crate::lines::LineSamples;
use crate::stretches::{Piece, PoolId, Stretches};
use crate::tally::{share, slot};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tracemill_model::function_names::without_parameters;
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Node {
    own: Nanos,
    total: Nanos,
    samples: u64,
}

#[derive(Default)]
struct Thread {
    /// The full path of each frame, and whether it is work.
    stack: Vec<(PathId, bool)>,
    since: Nanos,
}

impl Thread {
    fn top(&self) -> (PathId, bool) {
        self.stack.last().copied().unwrap_or((PathId::ROOT, true))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Profile {
    #[serde(skip)]
    threads: PerLocation<Thread>,
    #[serde(skip)]
    stretches: Stretches,
    /// By path.
    nodes: Vec<Node>,
    #[serde(skip)]
    pool_samples: FxHashMap<(PoolId, PathId), u64>,
    lines: LineSamples,
}

impl Profile {
    fn close_stretch(&mut self, record: &Record, next: PathId) {
        let thread = self.threads.of(record.location);
        let time = record.time.saturating_sub(std::mem::replace(&mut thread.since, record.time));
        let (frame, is_work) = thread.top();
        let mut add = |piece| match piece {
            Piece::Timed { path, time, samples, .. } => {
                let node = slot(&mut self.nodes, path.index());
                node.own = node.own.saturating_add(time);
                node.samples += u64::from(samples);
            }
            Piece::Pooled { .. } => {}
            Piece::PoolSample { pool, path } => *self.pool_samples.entry((pool, path)).or_default() += 1,
        };
        if is_work {
            self.stretches.close(record.location, frame, next, time, add);
        } else {
            add(Piece::Timed { path: frame, time, samples: 0, visits: 0 });
        }
    }

    /// Sums each path's callees.
    fn into_nodes(mut self, catalog: &Catalog) -> Vec<Node> {
        self.conclude(catalog);
        for (index, path) in catalog.paths.iter().enumerate().skip(1).rev() {
            let node = &mut self.nodes[index];
            node.total = node.total.saturating_add(node.own);
            let total = node.total;
            let parent = &mut self.nodes[path.parent.index()];
            parent.total = parent.total.saturating_add(total);
        }
        self.nodes
    }
}

impl Merge for Profile {
    /// Shares out the pools.
    fn conclude(&mut self, catalog: &Catalog) {
        self.nodes.resize(catalog.paths.len(), Node::default());
        let pools = &self.stretches.pools;
        for (&(pool, path), &samples) in &self.pool_samples {
            let node = &mut self.nodes[path.index()];
            node.own = node.own.saturating_add((pools[pool as usize].weight() * samples as f64).round() as Nanos);
            node.samples += samples;
        }
        for pool in pools.iter().filter(|pool| pool.samples == 0) {
            let node = &mut self.nodes[pool.path_without_samples(catalog).index()];
            node.own = node.own.saturating_add(pool.time);
        }
    }

    fn merge(&mut self, other: Self, ids: &Renumbering) {
        self.lines.merge(other.lines, ids);
        for (more, path) in other.nodes.into_iter().zip(&ids.paths) {
            let node = slot(&mut self.nodes, path.index());
            node.own = node.own.saturating_add(more.own);
            node.samples += more.samples;
        }
    }
}

impl Analysis for Profile {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn wants(&self) -> Wants {
        Wants::SAMPLES
    }

    fn topics(&self) -> Topics {
        Topics::STATES.and(Topics::LIVES)
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            let location = record.location;
            let is_full = match record.kind {
                Kind::Begin => {
                    self.threads.of(location).since = record.time;
                    false
                }
                Kind::Enter { state, full_path, .. } => {
                    self.close_stretch(record, full_path);
                    self.threads.of(location).stack.push((full_path, catalog[state].class == Class::Work));
                    false
                }
                Kind::Leave { .. } | Kind::End => {
                    self.close_stretch(record, PathId::ROOT);
                    self.threads.of(location).stack.pop();
                    false
                }
                Kind::StackSample { .. } | Kind::Blocked { .. } if !self.threads.of(location).top().1 => false,
                Kind::StackSample { path, line } => {
                    self.lines.add(path, line);
                    self.stretches.add_sample(location, path)
                }
                Kind::Blocked { path, time } => self.stretches.add_blocked(location, path, time),
                _ => false,
            };
            if is_full {
                self.close_stretch(record, PathId::ROOT);
            }
        }
    }

    fn tables(mut self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        let lines = std::mem::take(&mut self.lines);
        let nodes = self.into_nodes(catalog);
        let paths = depth_first(catalog, |path| nodes[path.index()].total > 0 || nodes[path.index()].samples > 0);
        let lines = lines.table(catalog, nodes[0].total, |path| (nodes[path.index()].own, nodes[path.index()].samples));
        vec![functions(catalog, &nodes, &paths), profile(catalog, &nodes, &paths), lines]
    }
}

fn profile(catalog: &Catalog, nodes: &[Node], paths: &[PathId]) -> Table {
    let columns = ["path", "self_ns", "total_ns", "samples", "source", "depth", "share"];
    let mut table = Table::new("profile", "Profile", &columns).largest_first("total_ns").tree("depth").bar("share");
    for &path in paths {
        let Some(state) = catalog[path].state else { continue };
        let Node { own, total, samples } = nodes[path.index()];
        let depth = catalog[path].names.depth() as u64 - 1;
        let source = catalog[state].source();
        table.rows.push(row![
            catalog.path_value(path),
            own,
            total,
            samples,
            source,
            depth,
            share(total, nodes[0].total)
        ]);
    }
    table
}

/// `paths` is depth first. A function's total counts recursion once.
fn functions(catalog: &Catalog, nodes: &[Node], paths: &[PathId]) -> Table {
    struct Function {
        sum: Node,
        source: Option<String>,
        open_frames: u32,
    }
    let mut by_name = BTreeMap::<String, usize>::new();
    let mut by_state = FxHashMap::<State, usize>::default();
    let mut functions = Vec::<Function>::new();
    let mut callers = Vec::<usize>::new();
    for &path in paths {
        let Some(state) = catalog[path].state else { continue };
        callers.drain(catalog[path].names.depth() - 1..).for_each(|returned| functions[returned].open_frames -= 1);
        let index = *by_state.entry(state).or_insert_with(|| {
            *by_name.entry(without_parameters(&catalog[state].name)).or_insert_with(|| {
                functions.push(Function { sum: Node::default(), source: catalog[state].source(), open_frames: 0 });
                functions.len() - 1
            })
        });
        let node = nodes[path.index()];
        let Function { sum, open_frames, .. } = &mut functions[index];
        sum.own = sum.own.saturating_add(node.own);
        sum.total = sum.total.saturating_add(if *open_frames == 0 { node.total } else { 0 });
        sum.samples += node.samples;
        *open_frames += 1;
        callers.push(index);
    }
    let columns = ["function", "self_ns", "total_ns", "samples", "source", "share"];
    let mut table = Table::new("functions", "Functions", &columns).largest_first("self_ns").bar("share");
    table.in_summary = nodes.iter().any(|node| node.samples > 0);
    for (name, index) in by_name {
        let Function { sum, source, .. } = &functions[index];
        table.rows.push(row![name, sum.own, sum.total, sum.samples, source.as_deref(), share(sum.own, nodes[0].total)]);
    }
    table
}
