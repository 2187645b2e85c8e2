//! Time in each function and call path, whether its frames were recorded or sampled.

use crate::calls::depth_first;
use crate::lines::Lines;
use crate::stretches::{Piece, PoolId, Stretches};
use crate::tally::share;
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
    /// The part of `own` that the samples stand for. In the rest its thread was blocked, or took no sample.
    sampled: Nanos,
    in_kernel: Nanos,
    page_faults: u64,
}

impl Node {
    /// Leaves the total alone.
    fn add_own(&mut self, more: &Self) {
        self.own = self.own.saturating_add(more.own);
        self.samples += more.samples;
        self.sampled = self.sampled.saturating_add(more.sampled);
        self.in_kernel = self.in_kernel.saturating_add(more.in_kernel);
        self.page_faults = self.page_faults.saturating_add(more.page_faults);
    }
}

#[derive(Clone, Copy)]
struct Frame {
    full_path: PathId,
    is_work: bool,
    /// That of the call.
    line: Option<SourceLine>,
}

#[derive(Default)]
struct Thread {
    stack: Vec<Frame>,
    since: Nanos,
}

impl Thread {
    fn top(&self) -> Frame {
        self.stack.last().copied().unwrap_or(Frame { full_path: PathId::ROOT, is_work: true, line: None })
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
    lines: Lines,
    call_sites: Lines,
}

impl Profile {
    fn close_stretch(&mut self, record: &Record, next: PathId) {
        let thread = self.threads.of(record.location);
        let time = record.time.saturating_sub(std::mem::replace(&mut thread.since, record.time));
        let Frame { full_path: frame, is_work, .. } = thread.top();
        let mut add = |piece| match piece {
            Piece::Timed { path, time, samples, .. } => {
                let node = slot(&mut self.nodes, path.index());
                node.own = node.own.saturating_add(time);
                node.samples += u64::from(samples);
                node.sampled = node.sampled.saturating_add(if samples > 0 { time } else { 0 });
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
            let time = (pools[pool as usize].weight() * samples as f64).round() as Nanos;
            self.nodes[path.index()].add_own(&Node { own: time, sampled: time, samples, ..Node::default() });
        }
        for pool in pools.iter().filter(|pool| pool.samples == 0) {
            let node = &mut self.nodes[pool.path_without_samples(catalog).index()];
            node.own = node.own.saturating_add(pool.time);
        }
    }

    fn merge(&mut self, other: Self, ids: &Renumbering) {
        self.lines.merge(other.lines, ids);
        self.call_sites.merge(other.call_sites, ids);
        for (more, path) in other.nodes.iter().zip(&ids.paths) {
            slot(&mut self.nodes, path.index()).add_own(more);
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
                Kind::Enter { state, full_path, line, .. } => {
                    self.close_stretch(record, full_path);
                    let is_work = catalog[state].class == Class::Work;
                    self.threads.of(location).stack.push(Frame { full_path, is_work, line });
                    false
                }
                Kind::Leave { start, .. } => {
                    self.close_stretch(record, PathId::ROOT);
                    if let Some(Frame { full_path, line: Some(line), .. }) = self.threads.of(location).stack.pop() {
                        self.call_sites.add_call(full_path, line, record.time.saturating_sub(start));
                    }
                    false
                }
                Kind::End => true,
                Kind::InKernel { path, time, page_faults } => {
                    slot(&mut self.nodes, path.index()).add_own(&Node {
                        in_kernel: time,
                        page_faults,
                        ..Node::default()
                    });
                    false
                }
                Kind::StackSample { .. } | Kind::Blocked { .. } if !self.threads.of(location).top().is_work => false,
                Kind::StackSample { path, line } => {
                    self.lines.add_sample(path, line);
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
        let call_sites = std::mem::take(&mut self.call_sites);
        let nodes = self.into_nodes(catalog);
        let paths = depth_first(catalog, |path| nodes[path.index()].total > 0 || nodes[path.index()].samples > 0);
        vec![
            functions(catalog, &nodes, &paths),
            profile(catalog, &nodes, &paths),
            lines.table_of_lines(catalog, |path| nodes[path.index()].sampled),
            call_sites.table_of_call_sites(catalog, nodes[0].total),
        ]
    }
}

fn profile(catalog: &Catalog, nodes: &[Node], paths: &[PathId]) -> Table {
    let columns = ["path", "self_ns", "total_ns", "samples", "source", "depth", "share"];
    let mut table = Table::new("profile", "Profile", &columns).largest_first("total_ns").tree("depth").bar("share");
    for &path in paths {
        let Some(state) = catalog[path].state else { continue };
        let Node { own, total, samples, .. } = nodes[path.index()];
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
        sum.add_own(&node);
        sum.total = sum.total.saturating_add(if *open_frames == 0 { node.total } else { 0 });
        *open_frames += 1;
        callers.push(index);
    }
    let columns = ["function", "self_ns", "total_ns", "samples", "system_ns", "page_faults", "source", "share"];
    let mut table = Table::new("functions", "Functions", &columns).largest_first("self_ns").bar("share");
    table.in_summary = nodes.iter().any(|node| node.samples > 0);
    let knows_kernel = nodes.iter().any(|node| node.in_kernel > 0 || node.page_faults > 0);
    for (name, index) in by_name {
        let Function { sum, source, .. } = &functions[index];
        // Ticks count the one and samples the other, so with few of them the part may come out larger than the whole.
        let [system, faults] = [sum.in_kernel.min(sum.own), sum.page_faults].map(|own| knows_kernel.then_some(own));
        let share = share(sum.own, nodes[0].total);
        table.rows.push(row![name, sum.own, sum.total, sum.samples, system, faults, source.as_deref(), share]);
    }
    table
}
