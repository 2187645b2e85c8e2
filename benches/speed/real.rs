//! The scoreboard's programs from Debian, on two cores. Each has an input that makes its truth known.
//!
//! The efficiency is checked too: against the CPU time that GNU `time` gives, or for a program that spins, its own timers.

use crate::harness::{Bench, is_chosen};
use serde_json::Value;

const MOST_ERROR: f64 = 0.1;
const MOST_NOT_RIGHT: f64 = 0.2;

#[derive(Clone, Copy)]
enum Truth {
    /// No cause is worth a number.
    Balanced,
    /// One thread does nearly all the work.
    Serial,
    /// The first cause has these words, and is no thread's sleep.
    Cause(&'static str),
}

struct Program {
    name: &'static str,
    /// Shell lines, which have `$SOURCES`. The second must be one command.
    prepare: &'static str,
    run: &'static str,
    truth: Truth,
    /// Prints the true efficiency from the files `said` and `complained`. Empty, unless the program spins.
    own_efficiency: &'static str,
}

const fn program(name: &'static str, truth: Truth, run: &'static str) -> Program {
    Program { name, prepare: "", run, truth, own_efficiency: "" }
}

const fn prepared(prepare: &'static str, program: Program) -> Program {
    Program { prepare, ..program }
}

use Truth::{Balanced, Cause, Serial};

const SMALL_OBJECTS: &str = "$(ls small*.c | sed 's/c$/o/')";

const PROGRAMS: &[Program] = &[
    Program {
        name: "gromacs",
        prepare: "sh $SOURCES/slab.sh 2>&1",
        run: "gmx mdrun -s slab.tpr -ntmpi 2 -ntomp 1 -dd 1 1 2 -dlb no",
        truth: Cause("nbnxm_kernel"),
        // Its table of times has a row for each kind of communication, whose last column is the share of the run.
        own_efficiency: "awk '/^ (Comm\\.|Wait \\+ Comm\\.)/ { lost += $NF } END { print 1 - lost / 100 }' md.log",
    },
    prepared("bwa index genome.fa 2>&1", program("bwa", Balanced, "bwa mem -t 2 genome.fa reads.fq")),
    program("povray", Cause("alone"), "povray -D +WT2 +W480 +H360 +A +Opicture.png $SOURCES/spheres.pov"),
    prepared(
        "mkdir two && cat text text text text >two/large && cp short-text two/small",
        program("ripgrep", Serial, "rg -j2 -c '\\w{5}\\s+\\w{9}\\s+\\w{8}x' two"),
    ),
    program("raxml", Balanced, "raxmlHPC-PTHREADS -T 2 -m GTRGAMMA -p 1 -f E -s alignment.phy -n tree"),
    Program {
        own_efficiency: "cat said",
        ..program("openblas", Cause("call of sort"), "/usr/bin/python3 $SOURCES/sort_and_multiply.py")
    },
    program("pigz", Balanced, "pigz -9 -p2 -c text"),
    program("pbzip2", Balanced, "pbzip2 -p2 -c text"),
    program("lbzip2", Balanced, "lbzip2 -n2 -c text text"),
    program("xz", Balanced, "xz -1 -T2 --block-size=500K -c text"),
    program("xz-one-block", Serial, "xz -6 -T2 -c short-text"),
    prepared("cat text text text >texts", program("zstd", Balanced, "zstd -7 -T2 -c texts texts")),
    program("plzip", Balanced, "plzip -1 -n2 -B500k -c text"),
    program("primesieve", Balanced, "primesieve 2e10 -t 2 -q"),
    program("sysbench", Balanced, "sysbench cpu --threads=2 --time=2 run"),
    program("stockfish", Balanced, "/usr/games/stockfish bench 16 2 60 default movetime"),
    prepared(
        "minimap2 -x sr -d genome.mmi genome.fa 2>&1; cat reads.fq reads.fq reads.fq reads.fq >more.fq",
        program("minimap2", Balanced, "minimap2 -t 2 -ax sr -K 1M genome.mmi more.fq"),
    ),
    program("b3sum", Balanced, "b3sum --num-threads 2 $(yes text | head -300)"),
    program("xargs", Balanced, "sh -c 'yes short-text | head -20 | xargs -P2 -n1 bzip2 -c >/dev/null'"),
    program(
        "parallel",
        Cause("bzip2"),
        "parallel --will-cite -j2 'bzip2 -c {} >/dev/null' ::: short-text short-text text",
    ),
    prepared(
        "gzip -k text",
        program("pipeline", Cause("bzip2"), "sh -c 'gzip -dc text.gz | tr a-z A-Z | bzip2 | wc -c'"),
    ),
    program("make", Cause("large.c"), "sh -c \"make -B -j2 CFLAGS=-O2 $SMALL large.o\""),
    prepared(
        "{ printf 'rule cc\\n command = cc -O2 -c $in\\n'; for o in $SMALL; do echo \"build $o: cc ${o%o}c\"; done; } >build.ninja",
        program("ninja", Balanced, "sh -c 'rm -f *.o; ninja -j2'"),
    ),
    program("python-pool", Balanced, "/usr/bin/python3 $SOURCES/pool.py even"),
    program("python-straggler", Cause("call of deflate"), "/usr/bin/python3 $SOURCES/pool.py uneven"),
    program(
        "python-gil",
        Cause("for the GIL"),
        "/usr/bin/python3 -c \"from concurrent.futures import ThreadPoolExecutor as T; list(T(2).map(lambda n: sum(i * i for i in range(n)), [2000000] * 16))\"",
    ),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Grade {
    Right,
    CannotTell,
    Wrong,
}

/// `verdict` is on one line.
fn grade(truth: Truth, verdict: &str, error: f64) -> Grade {
    let first_cause = verdict.split_once(" 1. ").map(|(_, rest)| rest.split(" shorter").next().unwrap_or(rest));
    let is_serial = verdict.contains("The run is serial");
    let is_right = match (truth, first_cause) {
        _ if verdict.contains("cannot tell") => return Grade::CannotTell,
        _ if error > MOST_ERROR => false,
        (Balanced, first) => first.is_none() && !is_serial,
        (Serial, _) => is_serial,
        (Cause(words), Some(first)) => {
            first.contains(words) && !first.contains("not signalled") && !first.contains("sleep")
        }
        (Cause(_), None) if is_serial || verdict.contains("is balanced") => false,
        (Cause(_), None) => return Grade::CannotTell,
    };
    if is_right { Grade::Right } else { Grade::Wrong }
}

fn try_program(bench: &Bench, program: &Program) -> Grade {
    let shell = |line: &str| {
        let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs/real");
        bench.output(&format!("SOURCES={sources}; SMALL=$(echo {SMALL_OBJECTS}); {line}"))
    };
    shell(program.prepare);
    let two_cores = "taskset -c 0,1 env OPENBLAS_NUM_THREADS=2";
    shell(&format!(
        "{two_cores} tracemill record --force -- time -o times -f '%e %U %S' {} >said 2>complained",
        program.run
    ));
    let verdict = Vec::from_iter(shell("tracemill explain trace.bin").split_whitespace().map(String::from)).join(" ");
    let report: Value = serde_json::from_str(&shell("tracemill explain trace.bin --stats=efficiency --json")).unwrap();
    let figure = |column: &str| report["tables"]["efficiency"][0][column].as_f64().unwrap();
    let efficiency = figure("parallel") * figure("workers") / 2.0;
    let line = if program.own_efficiency.is_empty() {
        "awk '{ print ($2 + $3) / $1 / 2 }' times"
    } else {
        program.own_efficiency
    };
    let truth: f64 = shell(line).trim().parse().unwrap();
    let grade = grade(program.truth, &verdict, (efficiency - truth).abs());
    println!("  {:18} {grade:?}: {efficiency:.2} of two cores, against {truth:.2}", program.name);
    if grade != Grade::Right || std::env::var_os("ONLY").is_some() {
        println!("    {verdict}");
    }
    grade
}

pub fn run(bench: &mut Bench) {
    bench.output(concat!("python3 ", env!("CARGO_MANIFEST_DIR"), "/benches/programs/real/inputs.py"));
    let chosen = PROGRAMS.iter().filter(|program| is_chosen(program.name));
    let grades = Vec::from_iter(chosen.map(|program| try_program(bench, program)));
    let count = |wanted: Grade| grades.iter().filter(|&&grade| grade == wanted).count() as f64;
    bench.at_most(&format!("of {} real programs, those with a wrong verdict", grades.len()), count(Grade::Wrong), 0.0);
    bench.at_most("share with no right verdict", 1.0 - count(Grade::Right) / grades.len() as f64, MOST_NOT_RIGHT);
}
