//! The MPI functions that a recording defines, and how often each is called.

use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tracemill_codes::mpi::{class, operation};
use tracemill_sdk::*;

#[derive(Clone, Copy)]
pub struct Function {
    pub state: State,
    /// Its row among the totals.
    pub row: Row,
    pub mode: u64,
    pub operation: u64,
}

#[derive(Clone, Copy)]
pub struct Row(usize);

struct Total {
    name: String,
    calls: u64,
    bytes: Option<u64>,
    fruitless_polls: Option<State>,
}

#[derive(Default)]
pub struct Functions {
    by_id: FxHashMap<(Location, u64), Function>,
    rows: BTreeMap<String, usize>,
    totals: Vec<Total>,
}

impl Functions {
    pub fn define(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Option<()> {
        let mut params = event.params();
        let [id, class, mode, operation] = [params.word()?, params.word()?, params.word()?, params.word()?];
        let name = params.text();
        let class = match class {
            class::WAIT => Class::Wait,
            class::WORK => Class::Work,
            _ => Class::Runtime,
        };
        let row = *self.rows.entry(name.to_string()).or_insert_with(|| {
            self.totals.push(Total { name: name.to_string(), calls: 0, bytes: None, fruitless_polls: None });
            self.totals.len() - 1
        });
        let state = timeline.state(&StateSpec::new(&name, class));
        self.by_id.insert((event.process, id), Function { state, row: Row(row), mode, operation });
        Some(())
    }

    /// Counts calls of a function.
    pub fn called(&mut self, process: Location, id: u64, calls: u64) -> Option<Function> {
        let function = *self.by_id.get(&(process, id))?;
        let total = &mut self.totals[function.row.0];
        total.calls = total.calls.saturating_add(calls);
        Some(function)
    }

    pub fn add_bytes(&mut self, row: Row, bytes: u64) {
        let total = self.totals[row.0].bytes.get_or_insert(0);
        *total = total.saturating_add(bytes);
    }

    /// The state of polls after which the program turned to something else. They wait for nobody.
    pub fn fruitless_polls(&mut self, row: Row, timeline: &mut dyn Timeline) -> State {
        let Total { name, fruitless_polls, .. } = &mut self.totals[row.0];
        let declare = || timeline.state(&StateSpec::new(&format!("{name} (nothing ready)"), Class::Runtime));
        *fruitless_polls.get_or_insert_with(declare)
    }

    pub fn table(&self) -> Option<Table> {
        let mut table =
            Table::new("mpi_calls", "MPI calls", &["call", "count", "bytes"]).largest_first("count").bar("count");
        let called = self.rows.values().map(|&row| &self.totals[row]).filter(|total| total.calls > 0);
        table.rows = called.map(|total| row![total.name.as_str(), total.calls, total.bytes]).collect();
        (!table.rows.is_empty()).then_some(table)
    }
}

pub fn operation_of(code: u64) -> Operation {
    match code {
        operation::BARRIER => Operation::Barrier,
        operation::BROADCAST => Operation::Broadcast,
        operation::GATHER => Operation::Gather,
        operation::GATHERV => Operation::Gatherv,
        operation::SCATTER => Operation::Scatter,
        operation::SCATTERV => Operation::Scatterv,
        operation::ALLGATHER => Operation::Allgather,
        operation::ALLGATHERV => Operation::Allgatherv,
        operation::ALLTOALL => Operation::Alltoall,
        operation::ALLTOALLV => Operation::Alltoallv,
        operation::ALLTOALLW => Operation::Alltoallw,
        operation::ALLREDUCE => Operation::Allreduce,
        operation::REDUCE => Operation::Reduce,
        operation::REDUCE_SCATTER => Operation::ReduceScatter,
        operation::SCAN => Operation::Scan,
        operation::EXSCAN => Operation::Exscan,
        operation::REDUCE_SCATTER_BLOCK => Operation::ReduceScatterBlock,
        _ => Operation::Other,
    }
}
