//! External modules and formats against the built-in ones that do the same work.

use crate::codes::*;
use crate::harness::Bench;

const EVENTS: u64 = 5_000_000;

/// What the built-in `openmp` module does with these two codes.
const LOOPS: &str = r#"<module name="loops" format="1">
  <state id="loop" name="OpenMP loop"/>
  <event code="0x10050"><push state="loop"/></event>
  <event code="0x10051"><pop state="loop"/></event>
</module>"#;

fn generate_starpu(bench: &Bench) {
    let mut trace = bench.fxt("starpu.bin");
    let mut times = (1..).map(|step| step * 700);
    let mut event = |code: u64, params: &[u64]| _ = trace.event(times.next().unwrap(), 0, code, params);
    for worker in 0..4 {
        event(starpu::WORKER_STARTS, &[0x100, worker, worker, 0, worker, 1, 100 + worker]);
    }
    for job in 1..=EVENTS / 10 {
        let worker = job % 4;
        let thread = 100 + job % 4;
        event(starpu::TASK_NAME, &[job, 99, u64::from_le_bytes(*b"kernel0\0") + ((job % 4) << 48)]);
        event(starpu::LOOKING_FOR_WORK_BEGIN, &[thread]);
        event(starpu::SCHEDULER_BEGIN, &[thread]);
        event(starpu::SCHEDULER_END, &[thread]);
        event(starpu::LOOKING_FOR_WORK_END, &[thread]);
        event(starpu::FETCHING_BEGIN, &[0, thread]);
        event(starpu::FETCHING_END, &[0, thread]);
        event(starpu::TASK_STARTS, &[job, 0, worker, 0]);
        event(starpu::TASK_ENDS, &[job, 0, 0, worker, thread]);
        event(starpu::TASK_DONE, &[job, thread]);
    }
    (0..4).for_each(|worker| event(starpu::WORKER_STOPPED, &[0x100, 100 + worker]));
    trace.close();
}

fn generate_loops(bench: &Bench) {
    let mut trace = bench.fxt("loops.bin");
    (0..EVENTS).for_each(|index| _ = trace.event(index * 700, 1 + index % 4, POMP_LOOP_BEGIN + index / 4 % 2, &[]));
    trace.close();
}

pub fn speed(bench: &mut Bench) {
    generate_starpu(bench);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/modules/src/starpu/mod.rs");
    bench.once("tracemill modules new plugin --lang rust");
    std::fs::write(
        bench.path("plugin/src/lib.rs"),
        format!("#[path = {source:?}]\nmod starpu;\ntracemill_sdk::export_module!(starpu::StarPu);"),
    )
    .unwrap();
    bench.once("cargo build --release --offline --manifest-path plugin/Cargo.toml --target-dir .");

    generate_loops(bench);
    std::fs::write(bench.path("loops.xml"), LOOPS).unwrap();

    for (kind, trace, external, target) in [
        ("a native plugin", "starpu.bin", "--disable starpu -m release/libplugin.so", 1.25),
        ("XML", "loops.bin", "--disable openmp -m loops.xml", 1.5),
    ] {
        let [built_in, loaded] = bench.in_turns(
            11,
            ["", external].map(|options| format!("tracemill convert {trace} --strict -o out.trace {options}")),
        );
        bench.at_most(&format!("{kind} against built in"), loaded.seconds / built_in.seconds, target);
        bench.at_most(&format!("{kind}, MiB"), loaded.mebibytes, 64.0);
    }
}

pub fn formats(bench: &mut Bench) {
    generate_loops(bench);
    let root = env!("CARGO_MANIFEST_DIR");
    bench.output(&format!(
        "cc -O2 -shared -fPIC -I {root}/sdk/include {root}/benches/programs/twin_formats.c -o libtwin.so"
    ));
    let [built_in, reader, writer] =
        ["-t csv", "-m libtwin.so -t csv", "-m libtwin.so --disable twin_reader -t twin_writer"]
            .map(|options| format!("tracemill convert loops.bin --strict {options} -o -"));
    let [expected, read, written] =
        [&built_in, &reader, &writer].map(|line| bench.output(&format!("{line} | grep ^state | cksum")));
    assert!(read == expected && written == expected, "the plugins must do the same work");

    let [built_in, plugin] = bench.in_turns(11, [built_in, writer]);
    bench.at_most("a writer against the built-in one", plugin.seconds / built_in.seconds, 1.3);
    let [built_in, plugin] = bench.in_turns(
        11,
        ["", "-m libtwin.so"].map(|options| format!("tracemill convert loops.bin -o out.trace {options}")),
    );
    bench.at_most("a reader against the built-in one", plugin.seconds / built_in.seconds, 1.3);
}
