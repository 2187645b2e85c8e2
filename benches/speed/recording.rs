//! What recording costs a program, and the statistics of many device commands.

use crate::harness::Bench;
use std::fmt::Write;
use std::process::Command;

const SECTIONS: f64 = 2.5e6;

/// Runs a shell line in the case's folder, and gives what it prints.
pub fn shell(bench: &Bench, line: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-c", line]).current_dir(bench.path("")).env("TRACEMILL", crate::harness::binary());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn compile(bench: &Bench, name: &str, flags: &str) {
    let source = format!("{}/benches/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
    shell(bench, &format!("\"$TRACEMILL\" header > tracemill.h && cc -O2 -I. '{source}' -o {name} {flags}"));
}

/// The least number that each line ends its output with. The lines take turns.
pub fn least_printed<const N: usize>(bench: &Bench, rounds: usize, lines: [impl AsRef<str>; N]) -> [f64; N] {
    let mut least = [f64::MAX; N];
    for _ in 0..rounds {
        for (line, least) in lines.iter().zip(&mut least) {
            *least = least.min(shell(bench, line.as_ref()).lines().last().unwrap().trim().parse().unwrap());
        }
    }
    least
}

const MPIRUN: &str = "mpirun --allow-run-as-root";
const RECORD: &str = "\"$TRACEMILL\" record -o out.bin --";

pub fn mpi_call(bench: &mut Bench) {
    compile(bench, "mpi_cost", "$(mpicc --showme:compile) $(mpicc --showme:link)");
    let lines = ["", "eztrace -t openmpi -o out", &RECORD.replace("record", "record --no-samples"), RECORD]
        .map(|tool| format!("rm -rf out*; {MPIRUN} -n 1 {tool} ./mpi_cost | grep '^[0-9.]*$'"));
    let [plain, eztrace, without_paths, ours] = least_printed(bench, 7, lines);
    println!("  a call takes {plain:.0} ns; {ours:.0} ns when it is recorded, and {eztrace:.0} ns under EZTrace");
    bench.at_most("nanoseconds added to an MPI call with no path", without_paths - plain, 150.0);
    bench.at_most("nanoseconds added to an MPI call with its path", ours - plain, 300.0);
}

/// LAMMPS times its own loop.
pub fn lammps(bench: &mut Bench) {
    let input = format!("{}/benches/programs/melt.lammps", env!("CARGO_MANIFEST_DIR"));
    let line = |tool| {
        format!("{MPIRUN} -n 2 {tool} lmp -log none -var steps 500 -in '{input}' | awk '/^Loop time/ {{ print $4 }}'")
    };
    let [plain, recorded] = least_printed(bench, 11, ["", RECORD].map(line));
    println!("  500 steps on 2 ranks take {plain:.3} s, and {recorded:.3} s when they are recorded");
    bench.at_most("time of LAMMPS when recorded", recorded / plain, 1.03);
}

pub fn free_lock(bench: &mut Bench) {
    compile(bench, "free_lock", "-pthread");
    let [plain, recorded] = least_printed(bench, 11, ["", RECORD].map(|tool| format!("{tool} ./free_lock")));
    println!("  a lock and an unlock take {plain:.1} ns, and {recorded:.1} ns when recorded");
    bench.at_most("nanoseconds added to a free lock and unlock", recorded - plain, 5.0);
}

pub fn quick_calls(bench: &mut Bench) {
    compile(bench, "quick_calls", "");
    for (call, most) in [("futex-wake", 50.0), ("futex-wait", 50.0), ("pipe", 150.0), ("file", 150.0)] {
        let [plain, recorded] =
            least_printed(bench, 31, ["", RECORD].map(|tool| format!("{tool} ./quick_calls {call}")));
        bench.at_most(&format!("nanoseconds added to the {plain:.0} of {call}"), recorded - plain, most);
    }
}

/// The whole of `record` counts, with the naming of functions after the program has ended.
fn compare_whole_runs(bench: &mut Bench, what: &str, line: &str) {
    let [plain, recorded] =
        bench.in_turns(5, ["", "tracemill record -o out.bin --"].map(|tool| format!("{tool} {line}")));
    bench.at_most(&format!("time of {what} when recorded"), recorded.seconds / plain.seconds, 1.05);
}

pub fn pipeline(bench: &mut Bench) {
    bench.output(concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/benches/programs/real/inputs.py"));
    let line = "sh -c \"cat text | tr ' ' '\\n' | grep -v q | sed s/a/A/ | sort | uniq -c | sort -n | tail -1\"";
    compare_whole_runs(bench, "a text pipeline that sorts", line);
    let filters = "sh -c 'cat $(yes text | head -16) | tr a-z A-Z | grep -v XYZ | cut -c1-40 | sed s/A/B/ | wc -l'";
    compare_whole_runs(bench, "a text pipeline of quick filters", filters);
}

/// Debian's `googletest` installs that project's sources.
pub fn make(bench: &mut Bench) {
    bench.output("cmake -S /usr/src/googletest -B build");
    compare_whole_runs(bench, "make -j2", "make -s -B -j2 -C build");
}

pub fn openmp(bench: &mut Bench) {
    compile(bench, "critical", "-fopenmp");
    let lines = ["", "eztrace -t openmp -o out", "tracemill record --no-budget -o out.bin --"]
        .map(|tool| format!("{tool} ./critical {SECTIONS}"));
    let [plain, eztrace, ours] = bench.in_turns(5, lines.each_ref());
    bench.once(&lines[1]);
    let their_events: f64 =
        shell(bench, "otf2-print out/*/*.otf2 | grep -cE '^[A-Z_]+ +[0-9]+ +[0-9]+ '").trim().parse().unwrap();
    bench.once(&lines[2]);
    let our_events: f64 = shell(bench, "\"$TRACEMILL\" convert out.bin --stats=run --csv | tail -1 | cut -d, -f1")
        .trim()
        .parse()
        .unwrap();
    let [theirs, own] = [(eztrace, their_events), (ours, our_events)]
        .map(|(cost, events)| (cost.seconds - plain.seconds) / events * 1e9);
    println!("  added per event: {own:.1} ns on {our_events} events; EZTrace {theirs:.1} ns on {their_events}");
    let longer = bench.once(&format!("tracemill record --no-budget -o out.bin -- ./critical {}", 4.0 * SECTIONS));
    bench.at_most("added time per event, against EZTrace", own / theirs, 0.6);
    bench.at_most("memory of a run four times as long", longer.mebibytes / ours.mebibytes, 1.1);
}

pub fn annotation(bench: &mut Bench) {
    compile(bench, "annotation", "");
    let [branch, annotation] =
        bench.in_turns(3, ["./annotation branch", "./annotation annotation"]).map(|cost| cost.seconds);
    bench.at_most("an annotation outside a recording, against a test of a flag", annotation / branch, 1.5);
}

/// The program times its own loop, since starting OpenCL takes longer and varies more.
pub fn opencl(bench: &mut Bench) {
    compile(bench, "kernels", "-lOpenCL");
    let [plain, recorded] = least_printed(bench, 7, ["./kernels", "\"$TRACEMILL\" record -- ./kernels"]);
    println!("  an empty kernel takes {plain:.2} µs, and {recorded:.2} µs when it is recorded");
    bench.at_most("microseconds added to a command", recorded - plain, 2.0);
}

/// Four queues that are busy nine tenths of the time, with 10,000 names at random.
pub fn statistics(bench: &mut Bench) {
    let lines = [100_000, 1_000_000].map(|commands| {
        let (mut random, mut free_at, mut table) = (fastrand::Rng::with_seed(1), [0u64; 4], String::new());
        for _ in 0..commands {
            let queue = (0..4).min_by_key(|&queue| free_at[queue]).unwrap();
            let (start, length) = (free_at[queue], random.u64(1..18_000));
            free_at[queue] += length + random.u64(..2_000);
            writeln!(table, "queue {queue}\t{start}\t{}\tkernel_{}", start + length, random.u32(..10_000)).unwrap();
        }
        std::fs::write(bench.path(&format!("{commands}.tsv")), table).unwrap();
        format!("tracemill convert {commands}.tsv --stats")
    });
    let [small, large] = bench.in_turns(3, lines);
    let whole = bench.once("tracemill convert 1000000.tsv --stats --json");
    bench.at_most("time per command of a million, against 100,000", large.seconds / small.seconds / 10.0, 1.5);
    bench.at_most("MiB for a million", large.mebibytes.max(whole.mebibytes), 256.0);
}
