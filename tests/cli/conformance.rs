//! The reference corpus of FxT and LiTL traces, against the tools that recorded and converted it.

use crate::support::paje::{self, Interval};
use crate::support::*;
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

fn traces(case: &Path) -> Vec<PathBuf> {
    entries(case).into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "bin")).collect()
}

fn cases(folder: &str) -> Vec<PathBuf> {
    entries(&corpus(folder)).into_iter().filter(|path| path.is_dir()).collect()
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("{text}"))
}

/// The time, tid, code and parameters of each event of `dump`.
fn dumped(trace: &Path) -> Vec<(u64, u64, u64, String)> {
    let text = Sandbox::new().tracemill("dump", &[trace]).ok();
    let rows = text.lines().skip(1).map(|line| line.split('\t').collect::<Vec<_>>());
    rows.map(|cells| (cells[1].parse().unwrap(), cells[2].parse().unwrap(), hex(cells[3]), cells[6].into())).collect()
}

#[test]
#[ignore = "needs ../shared and fxt_print"]
fn dump_gives_the_events_of_fxt_print() {
    let files: Vec<_> = [cases("eztrace"), cases("starpu")].concat().iter().flat_map(|case| traces(case)).collect();
    assert!(files.len() > 35);
    for trace in files {
        let printed = finish(Sandbox::new().command("fxt_print").arg("-f").arg(&trace)).ok();
        let rows = printed
            .lines()
            .map(|line| line.split('\t').map(|cell| cell.trim_matches([' ', '[', ']'])).collect::<Vec<_>>());
        let mut expected = Vec::from_iter(rows.filter_map(|cells| {
            let time = cells[0].strip_suffix('u')?.parse().ok()?;
            let (code, count) = cells[3].trim_end_matches(')').split_once('(')?;
            let params = &cells[cells.len() - count.parse::<usize>().unwrap()..];
            let params: Vec<_> =
                params.iter().map(|param| format!("{:#x}", hex(param.trim_start_matches("No symbol at ")))).collect();
            Some((time, hex(cells[1]), hex(code), params.join(" ")))
        }));
        expected.sort_by_key(|event: &(u64, u64, u64, String)| event.0);
        assert_eq!(dumped(&trace), expected, "{}", trace.display());
    }
}

#[test]
#[ignore = "needs ../shared"]
fn dump_gives_the_events_of_litl_print() {
    for case in cases("litl") {
        let ours = dumped(&case.join("trace.bin"));
        let Ok(printed) = std::fs::read(case.join("expected.txt")) else {
            assert!(!ours.is_empty() && case.to_string_lossy().contains("damaged"));
            continue;
        };
        let printed = String::from_utf8_lossy(&printed);
        let rows = printed.lines().map(|line| (line, line.split_whitespace().collect::<Vec<_>>()));
        let expected = Vec::from_iter(
            rows.filter(|(_, cells)| cells.len() > 4 && cells[0].parse::<u64>().is_ok()).map(|(line, cells)| {
                let params = match cells[2] {
                    "Raw" => line.splitn(5, '\t').nth(4).unwrap()[1..].to_owned(),
                    "Reg" => cells[5..].iter().map(|word| format!("0x{word}")).collect::<Vec<_>>().join(" "),
                    _ => cells[5..].iter().map(|byte| format!("{byte:0>2}")).collect::<Vec<_>>().join(" "),
                };
                (cells[0].parse().unwrap(), cells[1].parse().unwrap(), hex(cells[3]), params)
            }),
        );
        // litl_print stops a text at its first NUL.
        let ours = Vec::from_iter(
            ours.into_iter()
                .map(|(time, tid, code, text)| (time, tid, code, text.split("\\u{0}").next().unwrap().to_owned())),
        );
        assert_eq!(ours, expected, "{}", case.display());
    }
}

#[test]
#[ignore = "needs ../shared, pj_dump and ViTE"]
fn every_case_passes_pj_dump_and_vite() {
    let sandbox = Sandbox::new();
    for case in [cases("eztrace"), cases("starpu")].concat() {
        let name = case.file_name().unwrap().to_string_lossy();
        let template = repository("modules/examples/kitchen.tpl");
        let tables = sandbox.tables("convert --stats -o out.trace -m", &[&template, &case]);
        let kinds: Vec<_> = tables.anomalies().iter().map(|found| found.0).collect();
        match &*name {
            "crash-signal" | "crash-backtrace-only" => {
                assert_eq!(kinds, ["crashed_run", "unfinished_span", "unfinished_state"]);
                assert!(sandbox.read("out.trace").contains("[0] eztrace_error_handler+0x"));
            }
            "mpi-wildcard" => assert_eq!(kinds, ["guessed_sender"]),
            _ => assert_eq!(kinds, [""; 0], "{name}"),
        }
        paje::assert_accepted(&sandbox, "out.trace");
        for filters in ["--begin 1ms --end 15ms", "--min-duration 20us --hide-states Working"] {
            sandbox.tracemill(&format!("convert -o cut.trace {filters}"), &[&case]).ok();
            paje::assert_accepted(&sandbox, "cut.trace");
        }
    }
}

fn both_pictures(case: &str, arguments: &str) -> (Vec<Interval>, Vec<Interval>) {
    let ours = Sandbox::new().tracemill(&format!("convert -o - {arguments}"), &[&corpus(case).join("trace.bin")]).ok();
    let theirs = std::fs::read(corpus(case).join("expected.paje")).unwrap();
    (paje::drawn(&ours).0, paje::drawn(&String::from_utf8_lossy(&theirs)).0)
}

#[test]
#[ignore = "needs ../shared"]
fn states_begin_and_end_where_eztrace_convert_draws_them() {
    let template = format!("--eztrace-names -m {}", repository("modules/examples/kitchen.tpl").display());
    for case in [
        "omp-forkjoin",
        "omp-long",
        "omp-nested",
        "omp-pomp",
        "flush",
        "crash-signal",
        "crash-backtrace-only",
        "stdio",
        "memory",
        "user-module",
    ] {
        // The original draws nothing for these, and has held locks on the stack.
        let hidden = "--hide-states OpenMP?s* --hide-states OpenMP?workshare --hide-states Holding* --hide-states Critical?Section*";
        let (ours, theirs) = both_pictures(&format!("eztrace/{case}"), &format!("{template} {hidden}"));
        let (with_locks, _) = both_pictures(&format!("eztrace/{case}"), &template);
        assert!(!theirs.is_empty());
        for state in &theirs {
            let on_thread = |own: &&Interval| own.container.starts_with(&state.container) && own.value == state.value;
            let same = |own: &Interval| own.start == state.start && (own.end == state.end || state.end == u64::MAX);
            let covers = |own: &Interval| own.start <= state.start && (own.end >= state.end || state.end == u64::MAX);
            let is_lock = |value: &str| value.starts_with("Holding") || value.starts_with("Critical Section");
            let meets_lock = |time| {
                theirs.iter().any(|lock| {
                    is_lock(&lock.value)
                        && lock.container == state.container
                        && (lock.start == time || lock.end == time)
                })
            };
            let found = match &*state.value {
                // It shows Working after an inner region, and the old state of a reused thread id.
                "Working" | "Blocked" if case == "omp-nested" => {
                    with_locks.iter().any(|own| own.container.starts_with(&state.container) && own.start == state.start)
                }
                lock if is_lock(lock) => {
                    let held: Vec<_> = with_locks.iter().filter(on_thread).collect();
                    held.iter().any(|own| covers(own))
                }
                _ if meets_lock(state.start) || meets_lock(state.end) => ours.iter().filter(on_thread).any(covers),
                _ => ours.iter().filter(on_thread).any(same),
            };
            assert!(found, "{case}: {state:?}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn starpu_workers_have_the_states_of_starpu_fxt_tool() {
    for (case, tasks) in [("starpu/cholesky-1.4", 56), ("starpu/stencil-1.3", 44)] {
        let (ours, theirs) = both_pictures(case, "--strict");
        for worker in ["CPU0", "CPU1", "UserThread"] {
            let of = |states: &[Interval]| {
                Vec::from_iter(
                    states
                        .iter()
                        .filter(|state| state.container.contains(worker))
                        .map(|state| (state.start, state.end, state.value.clone())),
                )
            };
            let ours = of(&ours);
            let mut theirs = of(&theirs);
            // The reference destroys the worker's thread, and not the worker itself.
            theirs
                .iter_mut()
                .zip(&ours)
                .filter(|(state, _)| state.1 == u64::MAX)
                .for_each(|(state, own)| state.1 = own.1);
            assert!(theirs.len() > 50);
            assert_eq!(ours, theirs, "{case}, {worker}");
        }
        let tables = Sandbox::new().tables("convert --stats", &[&corpus(case).join("trace.bin")]);
        let work = tables.rows("states").iter().filter(|row| row["class"] == "work" && row["state"] != "Callback");
        assert_eq!(work.map(|row| row["count"].as_u64().unwrap()).sum::<u64>(), tasks);
        let reference = paje::lines(&std::fs::read_to_string(corpus(case).join("expected.paje")).unwrap());
        let ready = reference
            .iter()
            .filter(|line| line.1.get("Type").is_some_and(|kind| kind == "nready"))
            .map(|line| line.1["Value"].parse::<f64>().unwrap() as i64);
        tables.row(
            "counters",
            json!({"counter": "Number of Ready Tasks", "max": ready.clone().max(), "last": ready.clone().next_back()}),
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn messages_carry_what_each_program_sends() {
    for (case, expected) in [
        ("mpi-ring", &[(0, 1, 3, 6144), (1, 2, 3, 6144), (2, 3, 3, 6144), (3, 0, 3, 6144)][..]),
        ("mpi-nonblocking", &[(0, 1, 6, 2600), (1, 0, 6, 2600)]),
        ("mpi-omp", &[(1, 0, 3, 6144)]),
        ("mpi-comm-split", &[(0, 3, 1, 32), (2, 0, 1, 256), (3, 1, 1, 256)]),
        ("mpi-wildcard", &[(1, 0, 1, 100), (1, 2, 1, 64), (2, 0, 1, 200), (2, 1, 1, 64)]),
        ("mpi-subcomm-collectives", &[]),
    ] {
        let sandbox = Sandbox::new();
        let mut files = traces(&corpus("eztrace").join(case));
        let forward = sandbox.tables(
            "convert --stats -o forward --sort messages.from:asc --sort messages.to:asc",
            &Vec::from_iter(files.iter().map(|file| &**file)),
        );
        let number = |row: &serde_json::Value, column: &str| row[column].as_u64().unwrap();
        let found = forward
            .rows("messages")
            .iter()
            .map(|row| (number(row, "from"), number(row, "to"), number(row, "count"), number(row, "bytes")));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{case}");
        files.reverse();
        sandbox.tracemill("convert -o backward", &Vec::from_iter(files.iter().map(|file| &**file))).ok();
        assert_eq!(sandbox.read("forward.trace"), sandbox.read("backward.trace"));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn statistics_agree_with_eztrace_stats() {
    let tables = |case: &str| Sandbox::new().tables("convert --stats", &[&corpus("eztrace").join(case)]);
    let memory = json!({"allocations": 15, "allocated_bytes": 86896, "frees": 13, "freed_bytes": 78624, "peak_bytes": 86368, "leaked_bytes": 8272});
    tables("memory").row("memory", memory);
    let pthread = tables("pthread-sync");
    let mutex = pthread.row("locks", json!({"lock": "0x5591adeac0e0", "acquisitions": 4}));
    // The original's times pass through 32-bit floats, which step by 4 ns here.
    assert!(mutex["hold_ns"].as_u64().unwrap().abs_diff(15_271_157) <= 8);
    // The original misses a successful trylock, and leaves out the barrier.
    for (kind, acquisitions) in [("spinlock", 4), ("rwlock", 3), ("semaphore", 3), ("condition", 3), ("barrier", 8)] {
        pthread.row("locks", json!({"kind": kind, "acquisitions": acquisitions}));
    }
    assert_eq!(tables("stdio").rows("io").len(), 13);
    for case in ["mpi-collectives", "mpi-gather-scatter", "mpi-nonblocking", "mpi-ring", "mpi-wildcard"] {
        let printed = std::fs::read_to_string(corpus("eztrace").join(case).join("expected.stats.txt")).unwrap();
        let lines = printed
            .lines()
            .filter(|line| line.ends_with(" calls"))
            .map(|line| line.split_whitespace().collect::<Vec<_>>());
        let expected: BTreeMap<_, _> =
            lines.map(|words| (words[0].to_owned(), words[1].trim_start_matches(':').parse().unwrap())).collect();
        let ours = tables(case);
        let calls = ours
            .rows("mpi_calls")
            .iter()
            .map(|row| (row["call"].as_str().unwrap().to_uppercase(), row["count"].as_u64().unwrap()));
        // The original does not count the calls that make persistent requests.
        assert_eq!(calls.filter(|call| !call.0.ends_with("_INIT")).collect::<BTreeMap<_, u64>>(), expected, "{case}");
    }
}
