//! The MPI calls that EZTrace records: their states, and how often each is made.

use tracemill_sdk::*;

macro_rules! calls {
    ($($variant:ident = $name:literal, $eztrace_name:literal;)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Call {
            $($variant,)*
        }

        const NAMES: &[(&str, &str)] = &[$((concat!("MPI_", $name), $eztrace_name)),*];
    };
}

calls! {
    Send = "Send", "Sending";
    Bsend = "Bsend", "Sending";
    Ssend = "Ssend", "Sending";
    Rsend = "Rsend", "Sending";
    Recv = "Recv", "Receiving";
    Sendrecv = "Sendrecv", "SendRecv";
    SendrecvReplace = "Sendrecv_replace", "SendRecv";
    Isend = "Isend", "";
    Ibsend = "Ibsend", "";
    Issend = "Issend", "";
    Irsend = "Irsend", "";
    Irecv = "Irecv", "";
    SendInit = "Send_init", "";
    BsendInit = "Bsend_init", "";
    RsendInit = "Rsend_init", "";
    SsendInit = "Ssend_init", "";
    RecvInit = "Recv_init", "";
    Start = "Start", "";
    Wait = "Wait", "";
    Waitall = "Waitall", "";
    Waitany = "Waitany", "";
    Test = "Test", "";
    Probe = "Probe", "";
    Iprobe = "Iprobe", "";
    Put = "Put", "";
    Get = "Get", "";
    Spawn = "Comm_spawn", "";
    Bcast = "Bcast", "MPI_BCast";
    Gather = "Gather", "";
    Gatherv = "Gatherv", "MPI_Gather";
    Scatter = "Scatter", "";
    Scatterv = "Scatterv", "MPI_Scatter";
    Allgather = "Allgather", "";
    Allgatherv = "Allgatherv", "MPI_Allgather";
    Alltoall = "Alltoall", "";
    Alltoallv = "Alltoallv", "MPI_Alltoall";
    Reduce = "Reduce", "";
    Allreduce = "Allreduce", "";
    ReduceScatter = "Reduce_scatter", "";
    Scan = "Scan", "";
    Barrier = "Barrier", "";
}

/// In the order of their codes, from that of a broadcast.
pub const COLLECTIVES: [(Call, Operation); 14] = [
    (Call::Bcast, Operation::Broadcast),
    (Call::Gather, Operation::Gather),
    (Call::Gatherv, Operation::Gatherv),
    (Call::Scatter, Operation::Scatter),
    (Call::Scatterv, Operation::Scatterv),
    (Call::Allgather, Operation::Allgather),
    (Call::Allgatherv, Operation::Allgatherv),
    (Call::Alltoall, Operation::Alltoall),
    (Call::Alltoallv, Operation::Alltoallv),
    (Call::Reduce, Operation::Reduce),
    (Call::Allreduce, Operation::Allreduce),
    (Call::ReduceScatter, Operation::ReduceScatter),
    (Call::Scan, Operation::Scan),
    (Call::Barrier, Operation::Barrier),
];

pub struct Calls {
    states: Vec<State>,
    /// The count, and the bytes where they are recorded.
    made: Vec<(u64, Option<u64>)>,
}

impl Calls {
    pub fn new(timeline: &mut dyn Timeline) -> Self {
        let states = NAMES.iter().enumerate().map(|(index, &(name, eztrace_name))| {
            let never_waits = [Call::Bsend, Call::Put, Call::Get].iter().any(|&call| call as usize == index);
            let class = if never_waits { Class::Runtime } else { Class::Wait };
            timeline.state(&StateSpec::new(name, class).eztrace_name(eztrace_name))
        });
        Self { states: states.collect(), made: vec![(0, None); NAMES.len()] }
    }

    pub fn count(&mut self, call: Call) {
        self.made[call as usize].0 += 1;
    }

    pub fn add_bytes(&mut self, call: Call, bytes: u64) {
        let total = self.made[call as usize].1.get_or_insert(0);
        *total = total.saturating_add(bytes);
    }

    pub fn state(&self, call: Call) -> State {
        self.states[call as usize]
    }

    #[inline(always)]
    pub fn enter(&mut self, timeline: &mut dyn Timeline, at: At, call: Call) {
        self.count(call);
        timeline.push(at, self.state(call));
    }

    #[inline(always)]
    pub fn leave(&self, timeline: &mut dyn Timeline, at: At, call: Call) {
        timeline.leave(at, self.state(call));
    }

    pub fn table(&self) -> Table {
        let mut table =
            Table::new("mpi_calls", "MPI calls", &["call", "count", "bytes"]).largest_first("count").bar("count");
        let made = NAMES.iter().zip(&self.made).filter(|(_, made)| made.0 > 0);
        table.rows = made.map(|(names, &(count, bytes))| row![names.0, count, bytes]).collect();
        table
    }
}
