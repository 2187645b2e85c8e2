//! Worked examples: each run, beside its explanation.

mod blame;
mod brute_force;
mod causes;
mod page;

use super::{Explain, Explanation};
use crate::Options;
use tracemill_sdk::{CallPath, Class, Command, Fact, LocationKind, LockKind, Operation, StateSpec};
use tracemill_timeline::script::{Played, Script};

fn explain(run: &Script) -> Explanation {
    explain_with(run, &[])
}

fn explain_with(run: &Script, what_if: &[&str]) -> Explanation {
    let what_if = what_if.iter().map(|scenario| scenario.parse().unwrap()).collect();
    explain_as(run, &Options { what_if, for_page: true, ..Options::default() })
}

fn explain_as(run: &Script, options: &Options) -> Explanation {
    let Played { catalog, records, mut summary } = run.play(Explain::WANTS);
    let mut explain = Explain::new(options);
    explain.add(&catalog, &records);
    let duration = summary.end;
    explain.finish(&catalog, &mut summary, duration).unwrap()
}

fn text(path: &CallPath) -> String {
    path.names().join(" > ")
}

fn barrier() -> Script {
    let mut run = Script::default();
    run.rank(0).work("solve", 0..20).barrier(20..104);
    run.rank(1).work("solve", 0..60).barrier(60..104);
    run.rank(2).work("solve", 0..70).work("io", 70..100).barrier(100..104);
    run
}

fn chain() -> Script {
    let mut run = Script::default();
    run.rank(0).work("read", 0..30).work("pack", 30..50).send(1, 50..52);
    run.rank(1).work("prep", 0..10).receive(0, 10..55).work("calc", 55..70).send(2, 70..72);
    run.rank(2).work("prep", 0..20).receive(1, 20..75).work("calc", 75..90);
    run
}

fn lock() -> Script {
    let lock = 1;
    let kind = LockKind::Mutex;
    let acquire = Fact::LockAcquire { lock, kind };
    let release = Fact::LockRelease { lock, kind };
    let wait = Some(Fact::LockWait { lock, kind });
    let mut run = Script::default();
    run.rank(0).fact(0, acquire).work("update", 0..40).fact(40, release).work("rest", 40..60);
    run.thread(1).work("prep", 0..10).wait("lock", 10..42, wait, Some(acquire));
    run.work("insert", 42..62).fact(62, release);
    run.thread(2).work("prep", 0..30).wait("lock", 30..65, wait, Some(acquire));
    run.work("insert", 65..75).fact(75, release);
    for (thread, end) in [(0, 60), (1, 62)] {
        run.thread(thread).at(end, |timeline, at| timeline.end_location(at));
    }
    run
}
