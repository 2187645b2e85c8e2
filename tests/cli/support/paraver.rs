//! A trace as Extrae would write it, with times that are known exactly.
//!
//! In each step two ranks compute, rank 1 sends to rank 0, and both meet in an all-reduce.

use std::io::Write;

pub const WORK: u64 = 1000;
/// What rank 1 computes longer.
pub const DELAY: u64 = 5000;
pub const STEP: u64 = WORK + DELAY + 300;
#[allow(dead_code, reason = "the benchmark uses it")]
pub const CALLS_IN_STEP: u64 = 4;

pub const PCF: &str = "DEFAULT_OPTIONS\n\nLEVEL THREAD\n\nSTATES\n1 Running\n\nEVENT_TYPE\n9\t50000001\tMPI Point-to-point\nVALUES\n\
    0 Outside MPI\n1 MPI_Send\n2 MPI_Recv\n\nEVENT_TYPE\n0 70000001 Caller at level 1\n0 70000002 Caller at level 2\nVALUES\n\
    1 Unresolved\n3 __solver..step [__solver_MOD_step]\n\nEVENT_TYPE\n7 42000050 PAPI_TOT_INS\n";

pub fn write(steps: u64, out: &mut impl Write) -> std::io::Result<()> {
    writeln!(out, "#Paraver (01/02/2026 at 10:30):{}_ns:1(2):1:2(1:1,1:1),1\nc:1:7:2:1:2", steps * STEP)?;
    for start in (0..steps).map(|step| step * STEP) {
        let (sent, end) = (start + WORK + DELAY, start + STEP);
        for (task, entry, call, state) in [(1, start + WORK, 2, 3), (2, sent, 1, 4)] {
            let (who, exit) = (format!("{task}:1:{task}:1"), sent + 100);
            writeln!(out, "1:{who}:{start}:{entry}:1\n1:{who}:{entry}:{exit}:{state}")?;
            writeln!(out, "2:{who}:{entry}:50000001:{call}:42000050:10\n2:{who}:{entry}:70000001:3:70000002:1")?;
            writeln!(out, "2:{who}:{exit}:50000001:0\n1:{who}:{exit}:{end}:13")?;
            writeln!(out, "2:{who}:{exit}:50000002:10:50100001:8:50100002:8:50100004:7\n2:{who}:{end}:50000002:0")?;
        }
        writeln!(out, "3:2:1:2:1:{sent}:{0}:1:1:1:1:{1}:{0}:64:5", sent + 100, start + WORK)?;
    }
    Ok(())
}
