//! An explanation as tables.

use super::result::{BalanceNode, Blame, Efficiency, Explanation, Harm, Times};
use crate::tally::share;
use tracemill_sdk::{CallPath, Nanos, Table, Value, row};

pub const TABLES: &[&str] = &[
    "efficiency",
    "blame",
    "waits",
    "thread_time",
    "critical_path",
    "critical_segments",
    "balance",
    "causes",
    "delays",
    "what_if",
    "unfinished",
    "device_balance",
    "queue_balance",
    "collective_waits",
    "steps",
];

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
        tables.extend([self.causes_table(), self.delays_table(), self.what_if_table(), self.unfinished_table()]);
        tables.extend(self.devices.tables());
        tables
    }

    /// The cost that belongs to no cause, if there is any.
    fn unattributed(&self) -> Option<Nanos> {
        self.causes.as_ref().map(|causes| causes.unattributed).filter(|&cost| cost > 0)
    }

    fn causes_table(&self) -> Table {
        let mut columns =
            vec!["path", "cost_ns", "share", "gain_ns", "culprits", "process", "thread", "source", "samples"];
        columns.extend(["even_gain_ns", "hottest_line"]);
        columns.extend((self.diagnosis.crews > 0).then_some("harm"));
        let mut table = Table::new("causes", "Causes", &columns).bar("share");
        table.details.push("hottest_line".into());
        let whole = self.efficiency.total.wait;
        for cause in self.causes.iter().flat_map(|causes| &causes.ranked) {
            let worst = &cause.culprits[0].0;
            let mut row = row![
                Value::Path(cause.path.clone()),
                cause.cost,
                share(cause.cost, whole),
                cause.gain,
                cause.culprits.len() as u64,
                worst.process,
                worst.thread,
                cause.source.as_deref(),
                cause.samples,
                cause.even_gain,
                cause.hottest_line.as_ref().map(|line| &*line.source),
                cause.harm.map(Harm::name),
            ];
            row.truncate(columns.len());
            table.rows.push(row);
        }
        let other = self.causes.as_ref().map(|causes| causes.other).filter(|&cost| cost > 0);
        let other = other.map(|cost| (Some(Value::Path(CallPath::from_iter(["(other)"]))), cost));
        for (path, cost) in other.into_iter().chain(self.unattributed().map(|cost| (None, cost))) {
            let mut row = row![path, cost, share(cost, whole)];
            row.resize(columns.len(), Value::Null);
            table.rows.push(row);
        }
        table
    }

    fn delays_table(&self) -> Table {
        let mut table = Table::new("delays", "Delays", &["process", "thread", "path", "cost_ns"]).bar("cost_ns");
        for delay in self.causes.iter().flat_map(|causes| &causes.delays) {
            table.rows.push(row![delay.who.process, delay.who.thread, Value::Path(delay.path.clone()), delay.cost]);
        }
        table.rows.extend(self.unattributed().map(|cost| row![Value::Null, Value::Null, Value::Null, cost]));
        table
    }

    fn unfinished_table(&self) -> Table {
        let columns = ["process", "thread", "path", "since_ns", "awaited", "awaited_count"];
        let mut table = Table::new("unfinished", "Waits in which the trace ends", &columns);
        for call in &self.diagnosis.unfinished {
            let lowest = call.awaited.iter().map(u32::to_string).chain(call.any_source.then(|| "any".into()));
            let path = Value::Path(call.path.clone());
            let awaited = Vec::from_iter(lowest).join(" ");
            table.rows.push(row![
                call.who.process,
                call.who.thread,
                path,
                call.since,
                awaited,
                call.awaited_count as u64
            ]);
        }
        table
    }

    fn what_if_table(&self) -> Table {
        let mut table = Table::new("what_if", "What if", &["scenario", "duration_ns", "predicted_ns"]);
        table.rows.extend(
            self.prediction.iter().map(|what_if| row![&*what_if.scenario, what_if.duration, what_if.predicted]),
        );
        table
    }

    /// These columns only tell something where the workers are not simply the threads.
    fn details(&self, columns: &[&str]) -> Vec<String> {
        let are_threads = self.diagnosis.crews == 0 && self.efficiency.idle_cores.is_none();
        columns.iter().filter(|_| are_threads).map(|&column| column.into()).collect()
    }

    fn waits_table(&self) -> Table {
        let columns = ["process", "thread", "path", "kind", "wait_ns", "share", "uncounted_ns", "location"];
        let mut table = Table::new("waits", "Waits", &columns).largest_first("wait_ns").bar("share");
        table.details = self.details(&["uncounted_ns", "location"]);
        for wait in &self.waits {
            let path = Value::Path(wait.path.clone());
            let who = wait.who.as_ref();
            let place = row![who.map(|who| who.process), who.and_then(|who| who.thread), path, wait.kind.name()];
            table.rows.push([place, row![wait.time, wait.share, wait.uncounted, who.map(|who| &*who.name)]].concat());
        }
        table
    }

    fn threads_table(&self) -> Table {
        let columns = [
            "process",
            "thread",
            "useful_ns",
            "overhead_ns",
            "wait_ns",
            "useful_share",
            "location",
            "role",
            "uncounted_ns",
            "untraced_ns",
        ];
        let mut table =
            Table::new("thread_time", "Time by thread", &columns).largest_first("useful_ns").bar("useful_share");
        table.details = self.details(&["location", "role", "uncounted_ns"]);
        if self.threads.iter().all(|thread| thread.times.untraced == 0) {
            table.details.push("untraced_ns".into());
        }
        for thread in &self.threads {
            let Times { useful, overhead, wait, uncounted, untraced, .. } = thread.times;
            // A host may work before its devices do.
            let whole = if thread.role.is_measured() { self.efficiency.length() } else { self.devices.duration };
            let who = &thread.who;
            let times = row![who.process, who.thread, useful, overhead, wait, share(useful, whole)];
            table.rows.push([times, row![&*who.name, thread.role.name(), uncounted, untraced]].concat());
        }
        // A core may be idle with no thread left that could use it.
        for idle in self.waits.iter().filter(|wait| wait.who.is_none()) {
            let times = row![Value::Null, Value::Null, 0u64, 0u64, idle.time, share(0, idle.time)];
            table.rows.push([times, row!["idle cores", Value::Null, 0u64, 0u64]].concat());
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
        ("serialisation", run.serialisation.into()),
        ("transfer", run.transfer.into()),
        ("unstarted_ns", run.unstarted.into()),
        ("ended_ns", run.ended.into()),
        ("workers", run.workers.into()),
        ("hidden_ns", run.total.hidden.into()),
        ("untraced_ns", run.total.untraced.into()),
        ("uncounted_ns", run.total.uncounted.into()),
        ("balanced_ns", run.balanced.into()),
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
