//! Time in each call path.

use crate::tally::share;
use serde::{Deserialize, Serialize};
use tracemill_model::*;
use tracemill_sdk::*;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Node {
    count: u64,
    total: Nanos,
    own: Nanos,
    /// Time in folded frames that leaves this path and its ancestors, less that which comes back to it.
    folded_away: i128,
}

/// By path.
#[derive(Default, Serialize, Deserialize)]
pub struct Calls(Vec<Node>);

/// The paths for which `used` holds, and their ancestors, each before its descendants.
/// The empty path comes first.
pub fn depth_first(catalog: &Catalog, used: impl Fn(PathId) -> bool) -> Vec<PathId> {
    let mut children = vec![Vec::new(); catalog.paths.len()];
    for path in (1..catalog.paths.len() as u32).rev().map(PathId) {
        if used(path) || !children[path.index()].is_empty() {
            children[catalog[path].parent.index()].push(path);
        }
    }
    let mut order = Vec::new();
    let mut pending = vec![PathId::ROOT];
    while let Some(path) = pending.pop() {
        order.push(path);
        pending.append(&mut children[path.index()]);
    }
    order
}

impl Merge for Calls {
    fn merge(&mut self, other: Self, ids: &Renumbering) {
        for (more, path) in other.0.into_iter().zip(&ids.paths) {
            let node = slot(&mut self.0, path.index());
            node.count += more.count;
            node.total = node.total.saturating_add(more.total);
            node.own = node.own.saturating_add(more.own);
            node.folded_away += more.folded_away;
        }
    }
}

impl Analysis for Calls {
    fn as_partial(&mut self) -> Option<&mut dyn Partial> {
        Some(self)
    }

    fn wants(&self) -> Wants {
        Wants::PATHS
    }

    fn topics(&self) -> Topics {
        Topics::STATES
    }

    fn add(&mut self, catalog: &Catalog, records: &[Record]) {
        for record in records {
            if let Kind::Leave { state, path, start, inner, folded_from, .. } = record.kind {
                let node = slot(&mut self.0, path.index());
                let duration = record.time - start;
                node.own = node.own.saturating_add(duration - inner);
                if folded_from == PathId::ROOT {
                    node.count += 1;
                    node.total = node.total.saturating_add(duration);
                } else {
                    node.count += u64::from(catalog[path].state == Some(state));
                    node.folded_away -= i128::from(duration);
                    slot(&mut self.0, folded_from.index()).folded_away += i128::from(duration);
                }
            }
        }
    }

    fn tables(mut self: Box<Self>, catalog: &Catalog, _: &mut Summary) -> Vec<Table> {
        for index in (1..self.0.len()).rev() {
            let node = &mut self.0[index];
            let folded_away = node.folded_away;
            node.total = (i128::from(node.total) - folded_away.max(0)).try_into().unwrap_or(0);
            self.0[catalog.paths[index].parent.index()].folded_away += folded_away;
        }
        let columns = ["path", "count", "total_ns", "self_ns", "source", "depth", "share"];
        let mut table = Table::new("calls", "Calls", &columns).largest_first("total_ns").tree("depth").bar("share");
        let node = |path: PathId| self.0.get(path.index()).copied().unwrap_or_default();
        let whole = self.0.iter().fold(0, |sum: Nanos, node| sum.saturating_add(node.own));
        for path in depth_first(catalog, |path| node(path).count > 0) {
            let (Some(state), Node { count, total, own, .. }) = (catalog[path].state, node(path)) else { continue };
            let source = catalog[state].source();
            let depth = catalog[path].names.depth() as u64 - 1;
            table.rows.push(row![
                catalog.path_value(path),
                count,
                total,
                own,
                source,
                depth,
                share(total, whole).min(1.0)
            ]);
        }
        vec![table]
    }
}
