//! An explanation as tables.

use super::result::{BalanceNode, Blame, Efficiency, Explanation, Times};
use crate::tally::share;
use tracemill_sdk::{Table, Value, row};

pub const TABLES: &[&str] =
    &["efficiency", "blame", "waits", "thread_time", "critical_path", "critical_segments", "balance"];

impl Explanation {
    pub fn tables(&self) -> Vec<Table> {
        let mut tables = vec![
            efficiency(&self.efficiency),
            blame(&self.blame),
            self.waits_table(),
            self.threads_table(),
            self.critical_path_table(),
            self.segments_table(),
        ];
        tables.extend(self.balance.as_deref().map(balance));
        tables
    }

    fn waits_table(&self) -> Table {
        let columns = ["process", "thread", "path", "kind", "wait_ns", "share"];
        let mut table = Table::new("waits", "Waits", &columns).largest_first("wait_ns").bar("share");
        for wait in &self.waits {
            let path = Value::Path(wait.path.clone());
            table.rows.push(row![wait.who.process, wait.who.thread, path, wait.kind.name(), wait.time, wait.share]);
        }
        table
    }

    fn threads_table(&self) -> Table {
        let columns = ["process", "thread", "useful_ns", "overhead_ns", "wait_ns", "useful_share", "location"];
        let mut table =
            Table::new("thread_time", "Time by thread", &columns).largest_first("useful_ns").bar("useful_share");
        table.details = vec!["location".into()];
        for thread in &self.threads {
            let Times { useful, overhead, wait } = thread.times;
            let useful_share = share(useful, self.efficiency.length());
            let who = &thread.who;
            table.rows.push(row![who.process, who.thread, useful, overhead, wait, useful_share, &*who.name]);
        }
        table
    }

    fn critical_path_table(&self) -> Table {
        let columns = ["path", "time_ns", "imbalance_ns", "share"];
        let mut table = Table::new("critical_path", "Critical path", &columns).largest_first("time_ns").bar("share");
        for call in &self.critical_path {
            table.rows.push(row![Value::Path(call.path.clone()), call.time, call.imbalance, call.share]);
        }
        table
    }

    fn segments_table(&self) -> Table {
        let columns = ["process", "thread", "location", "begin_ns", "end_ns"];
        let mut table = Table::new("critical_segments", "Course of the critical path", &columns);
        for segment in &self.critical_segments {
            let who = &segment.who;
            table.rows.push(row![who.process, who.thread, &*who.name, segment.time.start, segment.time.end]);
        }
        table
    }
}

fn efficiency(run: &Efficiency) -> Table {
    let cells: Vec<(&str, Value)> = vec![
        ("load_balance", run.load_balance.into()),
        ("communication", run.communication.into()),
        ("parallel", run.parallel.into()),
        ("threads", run.threads.into()),
        ("left_out", run.left_out.into()),
        ("begin_ns", run.window.start.into()),
        ("end_ns", run.window.end.into()),
        ("useful_ns", run.total.useful.into()),
        ("overhead_ns", run.total.overhead.into()),
        ("wait_ns", run.total.wait.into()),
        ("overhead_in", run.overhead_in.clone().map(Value::Path).into()),
    ];
    let (columns, row): (Vec<_>, _) = cells.into_iter().unzip();
    let mut table = Table::new("efficiency", "Efficiency", &columns);
    table.rows.push(row);
    table
}

fn blame(all: &[Blame]) -> Table {
    let columns = [
        "process",
        "thread",
        "path",
        "direct_ns",
        "root_cause_ns",
        "serial_ns",
        "share",
        "location",
        "source",
        "waiters",
        "kind",
        "waited_in",
        "worst_begin_ns",
        "worst_end_ns",
    ];
    let mut table = Table::new("blame", "Blame", &columns).largest_first("root_cause_ns").bar("share");
    table.details = ["kind", "waited_in", "worst_begin_ns", "worst_end_ns"].map(String::from).into();
    if all.iter().filter_map(|blame| blame.culprit.as_ref()).all(|culprit| culprit.who.thread.is_some()) {
        table.details.push("location".into());
    }
    for blame in all {
        let culprit = blame.culprit.as_ref();
        let effect = blame.effect.as_ref();
        table.rows.push(row![
            culprit.map(|culprit| culprit.who.process),
            culprit.and_then(|culprit| culprit.who.thread),
            culprit.map(|culprit| Value::Path(culprit.path.clone())),
            blame.direct,
            blame.root_cause,
            blame.serial,
            blame.share,
            culprit.map(|culprit| &*culprit.who.name),
            culprit.and_then(|culprit| culprit.source.as_deref()),
            effect.map(|effect| effect.waiters),
            effect.map(|effect| effect.kind.name()),
            effect.map(|effect| Value::Path(effect.waited_in.clone())),
            effect.map(|effect| effect.worst.start),
            effect.map(|effect| effect.worst.end),
        ]);
    }
    table
}

fn balance(nodes: &[BalanceNode]) -> Table {
    let columns = [
        "path",
        "total_ns",
        "work_ns",
        "overhead_ns",
        "idleness_ns",
        "imbalance_ns",
        "self_imbalance_ns",
        "variation",
        "depth",
    ];
    let mut table =
        Table::new("balance", "Work, overhead and imbalance", &columns).largest_first("total_ns").tree("depth");
    for node in nodes {
        table.rows.push(row![
            Value::Path(node.path.clone()),
            node.total,
            node.work,
            node.overhead,
            node.idleness,
            node.imbalance,
            node.own_imbalance,
            node.variation,
            node.path.depth() as u64,
        ]);
    }
    table
}
