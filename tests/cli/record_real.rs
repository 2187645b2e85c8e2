//! Programs that we did not write give the same output and status with and without `record`.

use crate::support::recording::*;
use crate::support::*;

/// Runs a shell line both ways, in a folder with an image of noise, and gives its status.
#[track_caller]
fn same_when_recorded(line: &str) -> Option<i32> {
    let mut random = fastrand::Rng::with_seed(7);
    let noise: Vec<u8> = (0..1_470_000).map(|_| random.u8(..64)).collect();
    let sandbox = Sandbox::new();
    sandbox.write("in.ppm", [b"P6 700 700 255\n", &noise[..]].concat());
    sandbox.write("workloads.py", std::fs::read(repository("tests/programs/workloads.py")).unwrap());
    sandbox.write("line.sh", line);
    let team = [("OMP_NUM_THREADS", "2"), ("OMP_WAIT_POLICY", "passive")];
    let plain = finish(sandbox.command("timeout").args(["120", "sh", "line.sh"]).envs(team));
    let recorded = finish(
        record_command(&sandbox, "timeout 120 sh line.sh").envs(team).env("TRACEMILL_SAMPLE_RATE", HIGH_SAMPLE_RATE),
    );
    assert!(!plain.stdout.is_empty(), "{line}: {}", plain.stderr);
    assert_eq!((recorded.status, &recorded.stdout), (plain.status, &plain.stdout), "{line}: {}", recorded.stderr);
    assert!(recorded.stderr.starts_with(&plain.stderr), "{line}: {}", recorded.stderr);
    if sandbox.path("trace.bin").exists() {
        sandbox.tracemill("explain trace.bin", &[]).ok();
    }
    plain.status
}

#[test]
#[ignore = "needs Debian's python3 with scikit-learn"]
fn python_with_numpy_and_scikit_learn() {
    assert_eq!(same_when_recorded("/usr/bin/python3 workloads.py clustering"), Some(0));
}

#[test]
#[ignore = "needs python3"]
fn python_with_processes_and_threads() {
    assert_eq!(same_when_recorded("python3 workloads.py processes"), Some(0));
    assert_eq!(same_when_recorded("python3 workloads.py threads"), Some(3));
}

#[test]
#[ignore = "needs node"]
fn node_with_workers_and_children() {
    let script = "const { Worker } = require('worker_threads');
        console.log(require('child_process').execSync('echo child').toString());
        require('crypto').pbkdf2('a', 'b', 9999, 8, 'sha1', (_, key) => {
            console.log(key.toString('hex'));
            new Worker('process.exit(5)', { eval: true }).on('exit', (code) => process.exit(code));
        });";
    assert_eq!(same_when_recorded(&format!("node -e \"{script}\"")), Some(5));
}

#[test]
fn a_shell_pipeline() {
    assert_eq!(same_when_recorded("seq 300000 | sort -r | head -3 | tr 9 x; yes | head -1; exit 4"), Some(4));
}

#[test]
#[ignore = "needs xz"]
fn xz_with_threads() {
    assert_eq!(
        same_when_recorded("xz -1 -T3 --block-size=200k < in.ppm | tee in.xz | cksum; xz -dT2 < in.xz | cksum"),
        Some(0)
    );
}

#[test]
#[ignore = "needs gm"]
fn graphicsmagick() {
    assert_eq!(same_when_recorded("gm convert in.ppm -blur 0x3 -rotate 10 ppm:- | cksum"), Some(0));
}

#[test]
#[ignore = "needs valgrind and jemalloc"]
fn threads_under_valgrind_and_with_an_allocator_that_locks() {
    let source = repository("tests/programs/threads.c");
    let runs = "valgrind -q ./a.out condition && LD_PRELOAD=$LD_PRELOAD:libjemalloc.so.2 MALLOC_CONF=narenas:1,background_thread:true";
    assert_eq!(
        same_when_recorded(&format!("cc '{}' && {runs} python3 workloads.py threads", source.display())),
        Some(3)
    );
}

#[test]
#[ignore = "needs gcc's sanitizers"]
fn programs_under_sanitizers() {
    let source = repository("tests/programs/endings.c");
    let line =
        format!("cc -finstrument-functions -fsanitize=address,undefined '{}' && ./a.out threads", source.display());
    assert_eq!(same_when_recorded(&line), Some(0));
    // This one needs its addresses fixed on recent kernels.
    let source = repository("tests/programs/threads.c");
    // A race shows only if one thread gets addresses that another had, so it runs several times.
    let runs = "setarch -R ./a.out fight && ".repeat(3);
    let line = format!("cc -fsanitize=thread '{}' && {runs}echo done", source.display());
    assert_eq!(same_when_recorded(&line), Some(0));
}
