//! External modules against the built-in ones that do the same work.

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
        event(0x5100, &[0x100, worker, worker, 0, worker, 1, 100 + worker]);
    }
    for job in 1..=EVENTS / 10 {
        let (worker, thread) = (job % 4, 100 + job % 4);
        event(0x512b, &[job, 99, u64::from_le_bytes(*b"kernel0\0") + ((job % 4) << 48)]);
        event(0x5164, &[thread]);
        event(0x5166, &[thread]);
        event(0x5167, &[thread]);
        event(0x5165, &[thread]);
        event(0x5107, &[0, thread]);
        event(0x5108, &[0, thread]);
        event(0x5102, &[job, 0, worker, 0]);
        event(0x5103, &[job, 0, 0, worker, thread]);
        event(0x5125, &[job, thread]);
    }
    (0..4).for_each(|worker| event(0x5117, &[0x100, 100 + worker]));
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

    let mut trace = bench.fxt("loops.bin");
    (0..EVENTS).for_each(|index| _ = trace.event(index * 700, 1 + index % 4, 0x10050 + index / 4 % 2, &[]));
    trace.close();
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
