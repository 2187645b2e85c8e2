//! Inputs that are hard on memory or on time, each at two sizes.

use crate::codes::*;
use crate::harness::Bench;

const WORLD: u64 = 0x77;
const HOUR: u64 = 3_600_000_000_000;
const MOST_TIME: f64 = 12.0;
const MOST_MEBIBYTES: f64 = 64.0;

/// The events of one rank, after its start.
struct Rank<'a> {
    rank: u64,
    size: u64,
    event: &'a mut dyn FnMut(u64, u64, &[u64]),
}

impl Rank<'_> {
    fn send(&mut self, time: u64, to: u64) {
        (self.event)(time, MPI_SEND_BEGIN, &[8, to, 0, WORLD]);
        (self.event)(time + 100, MPI_SEND_END, &[to, 0, WORLD]);
    }

    fn receive(&mut self, begin: u64, end: u64, from: u64) {
        (self.event)(begin, MPI_RECV_BEGIN, &[8, from, 0, WORLD]);
        (self.event)(end, MPI_RECV_END, &[8, from, 0, WORLD]);
    }

    fn collective(&mut self, begin: u64, end: u64, code: u64) {
        (self.event)(begin, code, &[WORLD, self.size, self.rank]);
        (self.event)(end, collective_end(code), &[WORLD, self.size, self.rank]);
    }
}

fn ranks(bench: &Bench, folder: &str, size: u64, mut play: impl FnMut(&mut Rank)) {
    for rank in 0..size {
        let mut trace = bench.fxt(&format!("{folder}/{rank}.bin"));
        let mut event = |time: u64, code: u64, params: &[u64]| _ = trace.event(time, 1, code, params);
        event(0, MPI_INIT, &[rank, size, u64::MAX, u64::MAX, 0]);
        event(0, MPI_PREDEFINED_COMMUNICATORS, &[WORLD, WORLD + 1]);
        play(&mut Rank { rank, size, event: &mut event });
        trace.close();
    }
}

/// `generate` writes a run of a size under a name, and `commands` have `RUN` where that name goes.
fn check(bench: &mut Bench, what: &str, large: u64, commands: &[&str], generate: impl Fn(&Bench, &str, u64)) {
    let names = ["small", "large"].map(|size| format!("{}-{size}", what.replace(' ', "-")));
    generate(bench, &names[0], large / 10);
    generate(bench, &names[1], large);
    for command in commands {
        let [small, large] = bench.in_turns(3, names.each_ref().map(|name| command.replace("RUN", name)));
        bench.at_most(&format!("{what}: time at 10 times the input"), large.seconds / small.seconds, MOST_TIME);
        bench.at_most(&format!("{what}: MiB"), large.mebibytes, MOST_MEBIBYTES);
    }
}

pub fn recursion(bench: &mut Bench) {
    bench.once(&format!("cc -O1 -g -fopenmp -o fib {}/benches/programs/fib.c", env!("CARGO_MANIFEST_DIR")));
    let commands = ["tracemill explain RUN", "tracemill convert RUN -o out.html"];
    check(bench, "recursive tasks", 1_000_000, &commands, |bench, name, tasks| {
        bench.once(&format!("tracemill record -o {name} -- ./fib {tasks}"));
    });
}

pub fn open_messages(bench: &mut Bench) {
    let to_paje = ["tracemill convert RUN -o out.trace"];
    check(bench, "a clock an hour off", 1_000_000, &to_paje, |bench, name, exchanges| {
        ranks(bench, name, 2, |rank| {
            for start in (1..=exchanges).map(|exchange| exchange * 10_000) {
                if rank.rank == 0 {
                    rank.send(start + 100, 1);
                    rank.receive(start + 300, start + 1000, 1);
                } else {
                    rank.receive(HOUR + start, HOUR + start + 500, 0);
                    rank.send(HOUR + start + 600, 0);
                }
            }
        });
    });
    check(bench, "sends that never match", 400_000, &to_paje, |bench, name, sends| {
        ranks(bench, name, 2, |rank| match rank.rank {
            0 => (1..=sends).for_each(|send| rank.send(send * 1000, 1)),
            _ => rank.send(sends * 1000 + 500, 0),
        });
    });
    check(bench, "reductions far ahead", 400_000, &to_paje, |bench, name, reductions| {
        ranks(bench, name, 4, |rank| {
            let pace = if rank.rank == 0 { 2000 } else { 1000 };
            (1..=reductions).for_each(|step| rank.collective(step * pace, step * pace + 500, MPI_REDUCE_BEGIN));
        });
    });
}

pub fn waits(bench: &mut Bench) {
    let explain = ["tracemill explain RUN"];
    check(bench, "a clock that jumps", 30_000, &explain, |bench, name, steps| {
        ranks(bench, name, 4, |rank| {
            for step in 1..=steps {
                let start = step * 10_000 + if rank.rank > 1 && step > steps / 4 { 1_000_000_000 } else { 0 };
                rank.collective(start + rank.rank, start + 500, MPI_ALLREDUCE_BEGIN);
            }
        });
    });
    check(bench, "clocks left apart", 10_000, &["tracemill explain RUN --clocks keep"], |bench, name, steps| {
        ranks(bench, name, 8, |rank| {
            let origin = rank.rank / 4 * HOUR;
            for start in (1..=steps).map(|step| origin + step * 100_000) {
                rank.send(start, (rank.rank + 1) % 8);
                rank.receive(start + 200, start + 900, (rank.rank + 7) % 8);
                rank.collective(start + 1000 + rank.rank, start + 9000, MPI_ALLREDUCE_BEGIN);
            }
        });
    });
    check(bench, "many held locks", 40_000, &explain, |bench, name, locks| {
        let mut trace = bench.fxt(name);
        for lock in 1..=locks {
            trace.event(100 * lock, 1, MUTEX_LOCK_BEGIN, &[lock]).event(100 * lock + 50, 1, MUTEX_LOCK_END, &[lock, 0]);
        }
        (1..=locks).for_each(|lock| _ = trace.event(100 * (locks + lock), 1, MUTEX_UNLOCK, &[lock]));
        trace.close();
    });
    check(bench, "wide scans", 1500, &explain, |bench, name, size| {
        ranks(bench, name, size, |rank| {
            let delay = size - rank.rank;
            (1..=10).for_each(|scan| rank.collective(scan * 100_000 + delay, scan * 100_000 + 50_000, MPI_SCAN_BEGIN));
        });
    });
    check(bench, "a long chain of waits", 10_000, &explain, |bench, name, threads| {
        let mut trace = bench.fxt(name);
        for thread in 1..=threads {
            trace.event(thread, thread, MUTEX_LOCK_BEGIN, &[thread]).event(
                thread,
                thread,
                MUTEX_LOCK_END,
                &[thread, 0],
            );
        }
        (2..=threads).for_each(|thread| _ = trace.event(threads + thread, thread, MUTEX_LOCK_BEGIN, &[thread - 1]));
        for thread in 1..=threads {
            let turn = 2 * threads + 10 * thread;
            if thread > 1 {
                trace.event(turn, thread, MUTEX_LOCK_END, &[thread - 1, 0]).event(
                    turn,
                    thread,
                    MUTEX_UNLOCK,
                    &[thread - 1],
                );
            }
            trace.event(turn + 10, thread, MUTEX_UNLOCK, &[thread]);
        }
        trace.close();
    });
}
