//! Damaged, huge and interrupted runs: no panic, no hang, and a clear error or a valid output.

use crate::support::codes::*;
use crate::support::paje;
use crate::support::script::{Script, WORLD, save_run};
use crate::support::*;
use fastrand::Rng;
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

fn damage(random: &mut Rng, bytes: &mut Vec<u8>) {
    // Mostly past the header, where damage gets further.
    let start = if random.u8(0..8) == 0 { 0 } else { bytes.len() / 2 };
    let place = |random: &mut Rng, bytes: &[u8]| random.usize(start..bytes.len());
    match random.u8(0..4) {
        0 => bytes.truncate(place(random, bytes)),
        1 | 2 => (0..random.usize(1..12)).for_each(|_| {
            let index = place(random, bytes);
            bytes[index] ^= 1 << random.u8(0..8);
        }),
        _ => {
            let piece = 8 * random.usize(1..12);
            let mut pieces: Vec<Vec<u8>> = bytes[start..].chunks(piece).map(Vec::from).collect();
            let count = pieces.len();
            (0..random.usize(1..6)).for_each(|_| pieces.swap(random.usize(0..count), random.usize(0..count)));
            bytes.splice(start.., pieces.concat());
        }
    }
}

/// The rules of Paje that its readers do not all check.
#[track_caller]
fn assert_well_formed(text: &str, context: &str) {
    let mut depths = HashMap::new();
    let mut links = HashSet::new();
    let mut destroyed = HashSet::new();
    let mut latest = 0;
    for (kind, fields) in paje::lines(text).into_iter().filter(|line| line.1.contains_key("Time")) {
        let time = paje::nanos(&fields["Time"]);
        assert!(time >= std::mem::replace(&mut latest, time), "{context}: time goes backwards");
        let container = fields.get("Container").unwrap_or_else(|| &fields["Name"]).clone();
        assert!(!destroyed.contains(&container), "{context}: {kind} on a destroyed container");
        let depth: &mut u32 = depths.entry(container.clone()).or_default();
        let fits = match &kind["Paje".len()..] {
            "PushState" => depth.checked_add(1).map(|deeper| *depth = deeper).is_some(),
            "PopState" => depth.checked_sub(1).map(|shallower| *depth = shallower).is_some(),
            "StartLink" => links.insert(fields["Key"].clone()),
            "EndLink" => links.remove(&fields["Key"]),
            "DestroyContainer" => *depth == 0 && destroyed.insert(container),
            _ => true,
        };
        assert!(fits, "{context}: unbalanced {kind} {fields:?}");
    }
    assert!(links.is_empty() && depths.values().all(|&depth| depth == 0), "{context}: something never ends");
}

/// Says whether the input was converted, as opposed to refused.
#[track_caller]
fn assert_survives(sandbox: &Sandbox, input: &str, seed: u64, context: &str) -> bool {
    let filters = ["", "", "--begin 150ns --end 200ms", "--min-duration 30ns"][seed as usize % 4];
    let finished = sandbox.tracemill(&format!("convert {input} -o out.trace --stats=all --json {filters}"), &[]);
    let context = format!("{context}, seed {seed}");
    if finished.status != Some(0) {
        assert!(!sandbox.path("out.trace").exists(), "{context}");
        assert_eq!(finished.status, Some(1), "{context}: {}", finished.stderr);
        finished.fails(1, &[input]);
        return false;
    }
    let tables = Tables(serde_json::from_str::<serde_json::Value>(&finished.stdout).unwrap()["tables"].take());
    let sum =
        |column: &str| tables.rows("blame").iter().map(|row| u128::from(row[column].as_u64().unwrap())).sum::<u128>();
    let waited = tables.rows("waits").iter().map(|row| u128::from(row["wait_ns"].as_u64().unwrap())).sum::<u128>();
    // Past 2^53, times are damage, and the shares of a relayed wait are rounded.
    assert!(
        waited > 1 << 50 || [sum("direct_ns"), sum("root_cause_ns")] == [waited; 2],
        "{context}: blame does not add up"
    );
    assert_well_formed(&sandbox.read("out.trace"), &context);
    std::fs::remove_file(sandbox.path("out.trace")).unwrap();
    true
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { entries(path).iter().flat_map(|entry| files_under(entry)).collect() } else { vec![path.into()] }
}

#[test]
fn samples_that_are_cut_flipped_or_shuffled_give_an_error_or_a_valid_file() {
    let sample = |name: &str| repository("samples").join(name);
    for (name, format) in [
        ("openmp.bin", ""),
        ("starpu.bin", ""),
        ("opencl.bin", ""),
        ("timers.bin", ""),
        ("mpi-collectives", ""),
        ("mpi-collectives", "otf2"),
        ("openmp.bin", "paje"),
        ("opencl.bin", "cf4ocl"),
    ] {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("in")).unwrap();
        match format {
            "" => files_under(&sample(name))
                .iter()
                .for_each(|file| _ = std::fs::copy(file, sandbox.path("in").join(file.file_name().unwrap())).unwrap()),
            _ => _ = sandbox.tracemill(&format!("convert -o in/t -t {format}"), &[&sample(name)]).ok(),
        }
        let files = files_under(&sandbox.path("in"));
        let context = format!("{name} as {format}");
        assert!(assert_survives(&sandbox, "in", 0, &context), "{context} is refused with no damage");
        let mut converted = 0;
        for seed in 0..40 {
            let mut random = Rng::with_seed(seed);
            let file = &files[random.usize(0..files.len())];
            let whole = std::fs::read(file).unwrap();
            let mut damaged = whole.clone();
            damage(&mut random, &mut damaged);
            std::fs::write(file, damaged).unwrap();
            converted += u32::from(assert_survives(&sandbox, "in", seed, &context));
            std::fs::write(file, whole).unwrap();
        }
        // Only damage to a header is a reason to refuse a file, and most of this falls elsewhere.
        assert!(converted >= 30, "{context}: only {converted} of 40 were converted");
    }
}

/// Well-formed records in no sensible order reach further into the modules than damaged bytes do.
#[test]
fn any_order_of_eztrace_events_gives_a_valid_file() {
    let families: [&[(u64, u64)]; 4] = [
        &[
            (OMP_REGION_START, OMP_CRITICAL_LEAVE),
            (OMP_REGION_START, OMP_REGION_END),
            (POMP_BARRIER_BEGIN, POMP_BARRIER_END),
            (POMP_PARALLEL_BEGIN, POMP_JOIN),
            (POMP_TASK_BEGIN, POMP_TASK_WAIT_END),
            (POMP_LOCK_WAIT, POMP_LOCK_RELEASED),
        ],
        &[
            (SEM_POST, SEM_WAIT_END),
            (MUTEX_LOCK_BEGIN, MUTEX_UNLOCK),
            (COND_SIGNAL, COND_WAIT_END),
            (PTHREAD_BARRIER_BEGIN, PTHREAD_BARRIER_END),
            (JOIN_BEGIN, JOIN_END),
            (FATAL_SIGNAL, STACK_FRAME),
        ],
        &[
            (MPI_SEND_BEGIN, MPI_SENDRECV_REPLACE_END),
            (MPI_ISEND, MPI_ISEND),
            (MPI_RECV_BEGIN, MPI_IRECV),
            (MPI_WAIT_BEGIN, MPI_WAITALL_END),
            (MPI_FOLLOW_UP, MPI_FOLLOW_UP),
            (MPI_START, MPI_START),
            (MPI_SPAWN, MPI_SPAWN),
        ],
        &[
            (MPI_BCAST_BEGIN, MPI_BARRIER_BEGIN),
            (MPI_BCAST_END, MPI_BARRIER_END),
            (MPI_BARRIER_BEGIN, MPI_BARRIER_BEGIN),
            (MPI_BARRIER_END, MPI_BARRIER_END),
            (MPI_NEW_COMMUNICATOR, MPI_COMMUNICATOR_MEMBER),
        ],
    ];
    for seed in 0..160 {
        let mut random = Rng::with_seed(seed);
        let ranges = [families[seed as usize / 4 % 4], families[random.usize(0..4)]].concat();
        let ranks = [0, 1, 2].map(|rank| {
            let mut script = Script::default();
            script.at(0, MPI_INIT, &[rank, 3, 2, 2, 0]).at(0, MPI_PREDEFINED_COMMUNICATORS, &[0, 1]);
            for _ in 0..random.usize(1..150) {
                let (first, last) = if random.u8(0..40) == 0 {
                    (THREAD_START, THREAD_END)
                } else {
                    ranges[random.usize(0..ranges.len())]
                };
                let params = [0; 5].map(|_| random.u64(0..3) * random.u64(0..2));
                script.on(random.u64(1..4), random.u64(1..400), random.u64(first..=last), &params);
            }
            script
        });
        let sandbox = Sandbox::new();
        save_run(&sandbox, &ranks);
        assert!(assert_survives(&sandbox, "run", seed, "random events"), "seed {seed} is refused");
    }
}

/// Fails if the command needs more memory, or far more processor time than linear work does.
#[cfg(unix)]
fn limited(sandbox: &Sandbox, line: &str) -> Finished {
    let is_optimised = !cfg!(debug_assertions) || std::env::var_os("TRACEMILL_BINARY").is_some();
    let seconds = if is_optimised { 90 } else { 1500 };
    let line = format!("ulimit -v 3000000; ulimit -t {seconds}; exec {} {line}", binary());
    finish(sandbox.command("sh").args(["-c", &line]))
}

fn many(count: u64, mut events: impl FnMut(&mut Script, u64)) -> Script {
    let mut script = Script::rank(0, 1, 0);
    script.at(0, RECORDER_SETUP, &[]);
    (1..=count).for_each(|index| events(&mut script, index));
    script
}

#[test]
#[cfg(unix)]
#[ignore = "takes many minutes without --release"]
fn huge_runs_below_the_limits_take_linear_time() {
    const END: u64 = 10_000_000;
    let cases: [(Script, &str, serde_json::Value); 5] = [
        (
            many(100_000, |script, i| {
                _ = script.on(1 + i, i, MUTEX_TRYLOCK_SUCCEEDED, &[i]).on(1 + i, END + i, MUTEX_UNLOCK, &[i])
            }),
            "run",
            json!({"threads": 100_001}),
        ),
        (
            many(100_000, |script, i| _ = script.at(i, FUNCTION_ENTRY, &[i]).at(END - i, FUNCTION_EXIT, &[i])),
            "states",
            json!({"state": "0x1", "self_ns": 2}),
        ),
        (
            many(1_000_000, |script, i| _ = script.at(2 * i, FUNCTION_ENTRY, &[i]).at(2 * i + 1, FUNCTION_EXIT, &[i])),
            "states",
            json!({"state": "0xf4240"}),
        ),
        (
            many(1_000_000, |script, i| {
                _ = script.at(i, MUTEX_TRYLOCK_SUCCEEDED, &[i]).at(END + i, MUTEX_UNLOCK, &[i])
            }),
            "spans",
            json!({"count": 1_000_000}),
        ),
        (
            many(1_000_000, |script, i| _ = script.send((i, i), 0, i, 1).receive((END - i, END - i), 0, i)),
            "messages",
            json!({"count": 1_000_000}),
        ),
    ];
    for (script, table, cells) in cases {
        let sandbox = Sandbox::new();
        script.save(&sandbox, "in.bin");
        // With a million names, the tables of `explain` alone would take gigabytes.
        let also = if script.0.len() < 1_000_000 { "efficiency" } else { "run" };
        let report = limited(&sandbox, &format!("convert in.bin -o out.trace --stats={table},{also} --json")).ok();
        Tables(serde_json::from_str::<serde_json::Value>(&report).unwrap()["tables"].take()).row(table, cells);
    }
}

#[test]
#[cfg(unix)]
#[ignore = "takes many minutes without --release"]
fn huge_runs_past_a_limit_are_refused_with_its_name() {
    const PAST: u64 = (1 << 20) + 5;
    let sandbox = Sandbox::new();
    let refused = |script: Script, symbols: &[(u64, &str)], table: &str, limit: &str| {
        sandbox.write("in.bin", script.bytes("node", symbols));
        limited(&sandbox, &format!("convert in.bin --stats={table}")).fails(1, &["in.bin", limit]);
    };
    refused(many(PAST, |script, i| _ = script.at(i, FUNCTION_ENTRY, &[1])), &[], "run", "1048576 frames");
    refused(many(PAST, |script, i| _ = script.on(i, i, RECORDER_SETUP, &[])), &[], "run", "1048576");
    refused(many(4 * PAST, |script, i| _ = script.at(i, FUNCTION_EXIT, &[i])), &[], "run", "4194304 distinct names");
    refused(
        many(1, |script, _| _ = script.at(1, FUNCTION_ENTRY, &[1])),
        &[(1, &"x".repeat(70_000))],
        "run",
        "65536 bytes in a name",
    );
    let tree = many(2100, |script, outer| {
        script.at(outer, FUNCTION_ENTRY, &[outer]);
        (1..=2100).for_each(|inner| _ = script.at(outer, FUNCTION_ENTRY, &[inner]).at(outer, FUNCTION_EXIT, &[inner]));
        script.at(outer, FUNCTION_EXIT, &[outer]);
    });
    refused(tree, &[], "calls", "4194304 call paths");

    // A zstd frame: one raw block, then blocks that each repeat a line end 131,072 times.
    let block =
        |kind: usize, length: usize, content: &[u8]| [&(length << 3 | kind << 1).to_le_bytes()[..3], content].concat();
    let start = b"%EventDef PajePopState 1\n";
    sandbox.write(
        "bomb.zst",
        [b"\x28\xb5\x2f\xfd\x00\x38".to_vec(), block(0, start.len(), start), block(1, 1 << 17, b"\n").repeat(10_000)]
            .concat(),
    );
    limited(&sandbox, "convert bomb.zst --stats").fails(1, &["bomb.zst", "limit of 256 MiB"]);
}

/// Written out, these paths have 8 GB of names in each table.
#[test]
#[cfg(unix)]
fn deep_paths_of_long_names_share_their_frames() {
    let sandbox = Sandbox::new();
    let script =
        many(512, |script, i| _ = script.at(i, FUNCTION_ENTRY, &[1 + i]).at(2000 - i, FUNCTION_EXIT, &[1 + i]));
    let names = Vec::from_iter((0..512).map(|index| format!("{index}{}", "x".repeat(60_000))));
    sandbox.write("in.bin", script.bytes("node", &Vec::from_iter((1..).zip(names.iter().map(String::as_str)))));
    let report = limited(&sandbox, "convert in.bin --stats=calls,balance,critical_path --top 2").ok();
    assert_eq!(report.matches("… and 51").count(), 3, "{report}");
}

#[test]
fn a_count_in_a_file_allocates_nothing() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, MPI_INIT, &[0, i32::MAX as u64, 0, 0, 0]).at(0, MPI_PREDEFINED_COMMUNICATORS, &[WORLD, 1]).at(
        1,
        MPI_NEW_COMMUNICATOR,
        &[5, i32::MAX as u64],
    );
    script
        .at(2, MPI_WAITALL_BEGIN, &[i32::MAX as u64])
        .at(3, OMP_MEMBER_ENTERS, &[0, 1, u32::MAX.into()])
        .at(4, FATAL_SIGNAL, &[11, u32::MAX.into()])
        .save(&sandbox, "in.bin");
    #[cfg(unix)]
    limited(&sandbox, "convert in.bin --stats=all").ok();
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_leaves_no_file_behind() {
    use std::os::unix::process::ExitStatusExt;
    let sandbox = Sandbox::new();
    many(300_000, |script, i| _ = script.at(i, FUNCTION_ENTRY, &[1]).at(i, FUNCTION_EXIT, &[1]))
        .save(&sandbox, "in.bin");
    for (signal, number, output) in [("INT", 2, "out.trace"), ("TERM", 15, "out.otf2")] {
        let mut child = sandbox.tracemill_command(&format!("convert in.bin -o {output}"), &[]).spawn().unwrap();
        while sandbox.listing().len() == 1 && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        finish(sandbox.command("sh").args(["-c", &format!("kill -{signal} {}", child.id())])).ok();
        assert_eq!((child.wait().unwrap().signal(), sandbox.listing()), (Some(number), vec!["in.bin".into()]));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn paths_may_hold_spaces_and_any_bytes() {
    use std::os::unix::ffi::OsStrExt;
    let sandbox = Sandbox::new();
    let path = |suffix: &str| sandbox.path(std::ffi::OsStr::from_bytes(&[b"a b\xff", suffix.as_bytes()].concat()));
    std::fs::copy(repository("samples/kitchen.bin"), path(".bin")).unwrap();
    std::fs::copy(repository("modules/examples/kitchen.tpl"), path(".tpl")).unwrap();
    for output in [".trace", ".otf2"].map(path) {
        sandbox.tracemill("convert --strict -m", &[&path(".tpl"), &path(".bin"), Path::new("-o"), &output]).ok();
        sandbox.tables("convert --stats", &[&output]).row("states", json!({"state": "cooking", "count": 3}));
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bytes() {
    let sandbox = Sandbox::new();
    let ranks = [0, 1].map(|rank| {
        let mut script = Script::rank(rank, 2, 0);
        (1..4000).map(|step| 100 * step + 1_000_000 * rank).for_each(|time| {
            _ = script.send((time, time + 5), 1 - rank, 0, 8).receive((time + 6, time + 50), 1 - rank, 0)
        });
        script
    });
    save_run(&sandbox, &ranks);
    for output in ["out.trace", "out.pftrace", "out.csv.zst"] {
        let [one, several] = [1, 8].map(|threads| {
            let tables =
                sandbox.tracemill(&format!("convert run -o {output} --stats=all --json -j {threads}"), &[]).ok();
            (tables, std::fs::read(sandbox.path(output)).unwrap())
        });
        assert!(one == several, "{output}");
    }
}

#[test]
#[cfg(unix)]
fn a_run_may_have_more_files_than_a_process_may_open() {
    let sandbox = Sandbox::new();
    let ranks = (0..200).map(|rank| Script::rank(rank, 200, 0).collective((10, 20), MPI_BARRIER_BEGIN, 0).clone());
    save_run(&sandbox, &Vec::from_iter(ranks));
    for arguments in ["run -o out.otf2", "out.otf2 -o out.otf"] {
        let line = format!("ulimit -n 32; exec {} convert {arguments} --stats=run --csv", binary());
        assert!(finish(sandbox.command("sh").args(["-c", &line])).ok().contains(",200,200,"));
    }
}
