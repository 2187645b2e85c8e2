//! Real programs and runtimes give the same output and status with and without `record`.

use crate::support::recording::*;
use crate::support::*;

/// Runs a shell line both ways and at both rates of samples, in a folder with an image of noise, and gives its status.
#[track_caller]
fn same_when_recorded(line: &str) -> Option<i32> {
    let mut random = fastrand::Rng::with_seed(7);
    let noise: Vec<u8> = (0..1_470_000).map(|_| random.u8(..64)).collect();
    let sandbox = Sandbox::new();
    sandbox.write("in.ppm", [b"P6 700 700 255\n", &noise[..]].concat());
    sandbox.write("workloads.py", std::fs::read(repository("tests/programs/workloads.py")).unwrap());
    sandbox.write("line.sh", line);
    sandbox.write("Workers.java", std::fs::read(repository("tests/programs/Workers.java")).unwrap());
    let statuses = SAMPLE_RATES.map(|rate| {
        let recorded = as_alone(&sandbox, rate, "OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive $RECORD sh line.sh");
        if sandbox.path("trace.bin").exists() {
            sandbox.tracemill("explain trace.bin", &[]).ok();
        }
        recorded.status
    });
    statuses[0]
}

/// Builds a program with a shell line, in which `$SOURCE` is a file of `tests/programs`. Gives its path.
fn built(sandbox: &Sandbox, line: &str, source: &str) -> String {
    let mut command = sandbox.command("sh");
    command.args(["-c", line]).env("SOURCE", repository("tests/programs").join(source));
    finish(command.env("GOCACHE", sandbox.path("go-cache")).env("GOPATH", sandbox.path("go"))).ok();
    sandbox.path("program").display().to_string()
}

#[test]
fn rust_with_threads_a_panic_and_a_stack_overflow() {
    let sandbox = Sandbox::new();
    let program = built(&sandbox, "rustc -O --edition 2024 \"$SOURCE\" -o program", "workers.rs");
    assert_eq!(same_when_recorded(&program), Some(0));
    // Its message names the thread by an id, and the shell reports the abort.
    let overflow =
        format!("exec 2>/dev/null; {program} overflow 2>errors; echo $?; grep -c 'overflowed its stack' errors");
    assert_eq!(same_when_recorded(&overflow), Some(0));
}

#[test]
#[ignore = "needs go"]
fn go_static_and_position_independent_and_with_c_and_as_a_library() {
    let sandbox = Sandbox::new();
    let with_c = "cp \"$SOURCE\" . && printf 'package main\nimport \"C\"\n//export Run\nfunc Run() { main() }' > c.go";
    let host = "echo '#include <dlfcn.h>\nint main() { ((void (*)(void))dlsym(dlopen(GO, RTLD_NOW), \"Run\"))(); }'";
    let builds = [
        ("CGO_ENABLED=0 go build -o program \"$SOURCE\"".into(), "linked statically"),
        ("CGO_ENABLED=0 go build -buildmode=pie -o program \"$SOURCE\"".into(), "is a Go program"),
        (format!("{with_c} && go build -o program workers.go c.go"), "is a Go program"),
        (
            format!(
                "go build -buildmode=c-shared -o go.so workers.go c.go && {host} | cc -xc - -DGO=\\\"$PWD/go.so\\\" -o program"
            ),
            "",
        ),
    ];
    for (build, warning) in builds {
        let program = built(&sandbox, &build, "workers.go");
        assert_eq!(same_when_recorded(&program), Some(4), "{build}");
        let notes = as_alone(&sandbox, "0", "rm -f trace.bin; $RECORD ./program").stderr;
        assert!(notes.contains(warning) && notes.lines().count() == usize::from(!warning.is_empty()), "{notes}");
    }
}

#[test]
#[ignore = "needs java"]
fn java_with_a_pool_null_pointers_and_a_stack_overflow() {
    assert_eq!(same_when_recorded("java Workers.java"), Some(6));
}

#[test]
#[ignore = "needs ruby"]
fn ruby_with_threads_a_child_and_an_overflow_of_the_machines_stack() {
    let script = "nested = []; 100_000.times { nested = [nested] }
        begin; Marshal.dump(nested); rescue SystemStackError; puts 'rescued'; end
        p (1..3).map { |step| Thread.new { (1..2_000_000).sum { |number| number % step } } }.map(&:value)
        system('echo child'); Process::Sys.setgid(Process.gid); exit 7";
    assert_eq!(same_when_recorded(&format!("ruby -e \"{script}\"")), Some(7));
}

#[test]
#[ignore = "needs musl-gcc"]
fn a_musl_program() {
    let sandbox = Sandbox::new();
    let program = built(&sandbox, "musl-gcc \"$SOURCE\" -o program", "naps.c");
    assert_eq!(same_when_recorded(&format!("{program} 30 && echo slept; {program} 30 fail")), Some(1));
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
