//! Python's frames, its GIL and its locks, and the generated code of Java and node.

use crate::support::recording::*;
use crate::support::*;
use serde_json::{Value, json};

/// conda-forge's are static, and Debian's is stripped too.
fn pythons() -> Vec<String> {
    let of_conda = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"].map(python);
    of_conda.into_iter().chain([DEBIANS.into()]).collect()
}

const DEBIANS: &str = "/usr/bin/python3";

fn python(version: &str) -> String {
    repository(&format!("target/cpython/{version}/bin/python")).display().to_string()
}

fn script(name: &str) -> String {
    repository("tests/programs/python").join(name).display().to_string()
}

fn verdict(sandbox: &Sandbox, options: &str) -> String {
    Vec::from_iter(sandbox.tracemill(&format!("explain trace.bin {options}"), &[]).ok().split_whitespace()).join(" ")
}

fn names(row: &Value) -> Vec<&str> {
    row["path"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect()
}

/// The Python frames of each path that ends in `wait_here`, each with its source.
fn recorded_stacks(profile: &[Value]) -> Vec<Vec<(String, String)>> {
    let mut stacks = Vec::new();
    let mut callers = Vec::<(String, String)>::new();
    for row in profile {
        let path = names(row);
        callers.truncate(path.len() - 1);
        callers.push((path[path.len() - 1].into(), row["source"].as_str().unwrap_or_default().into()));
        if path.last() == Some(&"wait_here") {
            stacks.push(callers.iter().filter(|(_, source)| source.contains(".py:")).cloned().collect());
        }
    }
    stacks
}

fn as_we_spell((name, file, line): (String, String, u32)) -> (String, String) {
    let name = if name == "<module>" { "<module> stacks.py".into() } else { name };
    (name, format!("{file}:{line}"))
}

#[test]
#[ignore = "needs each version of CPython, from conda-forge"]
fn the_path_of_a_wait_is_the_stack_that_python_itself_gives() {
    let embedded = Sandbox::new();
    embedded.write(
        "host.c",
        "int Py_BytesMain(int, char **);\nint main(int n, char **words) { return Py_BytesMain(n, words); }",
    );
    finish(embedded.command("cc").args(["host.c", "-l:libpython3.11.so.1.0", "-o", "host"])).ok();
    for python in pythons().into_iter().chain([embedded.path("host").display().to_string()]) {
        let sandbox = Sandbox::new();
        let printed = record(&sandbox, &format!("{python} -Wignore {}", script("stacks.py"))).ok();
        let tables = sandbox.tables("convert trace.bin --stats=profile", &[]);
        let recorded = recorded_stacks(tables.rows("profile"));
        let expected = printed.lines().flat_map(|line| serde_json::from_str::<Vec<Vec<_>>>(line).unwrap());
        let expected = Vec::from_iter(expected.map(|stack| Vec::from_iter(stack.into_iter().map(as_we_spell))));
        assert_eq!(expected.len(), 49);
        for stack in &expected {
            assert!(recorded.contains(stack), "{python}: {stack:?}");
        }
        // The C library's frames stand between the function that sorts and the one that compares.
        let path = tables.rows("profile").iter().map(names).find(|path| path.last() == Some(&"compare")).unwrap();
        let place = |word: &str| path.iter().position(|name| name.contains(word));
        assert!(place("sort_in_c") < place("qsort") && place("_PyEval").is_none(), "{python}: {path:?}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs each version of CPython, from conda-forge"]
fn a_walk_at_every_instruction_harms_nothing() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc -D_GNU_SOURCE -shared -fPIC", "tests/programs/python/stepper.c", "stepper.so");
    for python in pythons() {
        assert_eq!(
            record(&sandbox, &format!("{python} {}", script("stepped.py"))).ok(),
            "([0, 1, 7], [0, 1, 7]) True\n"
        );
        // A function that lasts a microsecond is only sure to be seen by such walks. These are the bytes of `__lt__`.
        assert!(sandbox.tracemill("dump trace.bin", &[]).ok().contains("5f 5f 6c 74 5f 5f 00"), "{python}");
    }
}

#[test]
#[ignore = "needs each version of CPython, from conda-forge"]
fn threads_that_fight_for_the_gil_are_told_so_with_its_holder_and_line() {
    for python in pythons() {
        let sandbox = Sandbox::new();
        record(&sandbox, &format!("{python} {} fight", script("threads.py"))).ok();
        let said = verdict(&sandbox, "");
        let tables = sandbox.tables("explain trace.bin --stats=locks,lines,causes,run", &[]);
        assert_eq!(tables.rows("lines")[0]["source"], format!("{}:18", script("threads.py")), "{python}");
        if python.contains("t/bin") {
            assert!(!said.contains("GIL") && tables.rows("locks").iter().all(|lock| lock["lock"] != "GIL"), "{said}");
            continue;
        }
        assert!(said.contains("fight for the GIL") && said.contains("held mostly in in_python"), "{python}: {said}");
        assert!(said.contains("1. in_python (threads.py:14)") && !said.contains("shared evenly"), "{python}: {said}");
        // Each thread waits while the other does its 0.6 s.
        let waited = tables.row("locks", json!({"lock": "GIL"}))["wait_ns"].as_f64().unwrap();
        assert!(waited > 0.9e9, "{python}: {waited}");
        let gain = tables.rows("causes")[0]["gain_ns"].as_f64().unwrap();
        assert!(gain > 1e9, "{python}: {gain}");
    }
}

#[test]
#[ignore = "needs Debian's python3"]
fn one_working_thread_is_no_fight() {
    let sandbox = Sandbox::new();
    record(&sandbox, &format!("{DEBIANS} {} alone", script("threads.py"))).ok();
    let said = verdict(&sandbox, "");
    assert!(said.contains("alone.<lambda>") && !said.contains("GIL"), "{said}");
}

#[test]
#[ignore = "needs Debian's python3"]
fn no_gain_has_two_threads_run_python_at_once() {
    let sandbox = Sandbox::new();
    record(&sandbox, &format!("{DEBIANS} {} side_by_side", script("threads.py"))).ok();
    let tables = sandbox.tables("explain trace.bin --what-if *digest=0 --stats=what_if", &[]);
    assert!(tables.rows("what_if")[0]["predicted_ns"].as_f64().unwrap() > 1.1e9, "{}", tables.rows("what_if")[0]);
}

#[test]
#[ignore = "needs each version of CPython, from conda-forge"]
fn locks_queues_and_joins_lead_to_the_function() {
    for python in ["3.9", "3.12", "3.14"].map(python) {
        for (case, function, is_lock) in
            [("locked", "update", true), ("queued", "produce", false), ("relayed", "produce", false)]
        {
            let sandbox = Sandbox::new();
            record(&sandbox, &format!("{python} {} {case}", script("threads.py"))).ok();
            let tables =
                sandbox.tables(&format!("explain trace.bin --what-if *{function}=0 --stats=locks,what_if"), &[]);
            let is_long = |lock: &&Value| lock["lock"] != "GIL" && lock["wait_ns"].as_u64() > Some(100_000_000);
            assert_eq!(tables.rows("locks").iter().filter(is_long).count(), usize::from(is_lock), "{python} {case}");
            // It has 0.8 s or more of the work, and at most 0.3 s are left without it.
            let [length, predicted] =
                ["duration_ns", "predicted_ns"].map(|column| tables.rows("what_if")[0][column].as_f64().unwrap());
            assert!(length - predicted > 0.45e9, "{python} {case}: {length} {predicted}");
        }
    }
}

#[test]
#[ignore = "needs Debian's python3"]
fn a_long_start_is_said_to_be_one_and_hides_no_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("site-packages/slow_import.py", "import time\nwhile time.process_time() < 4: sum(range(10000))\n");
    let mut command = record_command(&sandbox, &format!("{DEBIANS} {} late_start", script("threads.py")));
    finish(command.env("PYTHONPATH", sandbox.path("site-packages"))).ok();
    let said = verdict(&sandbox, "");
    assert!(said.contains("The start is long: Python and its imports, mostly slow_import.py,"), "{said}");
    assert!(
        !said.contains("1. import") && (said.contains("straggle") || said.contains("more threads than cores")),
        "{said}"
    );
}

#[test]
fn an_unknown_python_or_a_sandbox_leaves_native_frames_and_a_note() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc -O1 -rdynamic", "tests/programs/python/unknown.c", "python9");
    let mut confined = sandbox.command(sandbox.path("python9"));
    confined.args([binary(), "record", "--", "./python9"]);
    for (mut command, note) in [(record_command(&sandbox, "./python9"), "3.9 to 3.14"), (confined, "process_vm_readv")]
    {
        let finished = finish(&mut command);
        assert!(finished.status == Some(0) && finished.stderr.contains(note), "{}", finished.stderr);
        assert_eq!(all_tables(&sandbox).rows("functions")[0]["function"], "_PyEval_EvalFrameDefault");
    }
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn generated_code_is_named_by_a_map_of_this_run_alone() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc -O1", "tests/programs/generated.c", "generated");
    for (map, function) in [("fresh", "count_down"), ("stale", "(generated code)"), ("none", "(generated code)")] {
        let path = record(&sandbox, &format!("./generated {map}")).ok();
        _ = std::fs::remove_file(path);
        assert_eq!(all_tables(&sandbox).rows("functions")[0]["function"], function);
        assert_eq!(verdict(&sandbox, "").contains("/tmp/perf-PID.map"), map != "fresh");
    }
}

#[test]
#[ignore = "needs java and node"]
fn the_flags_that_the_verdict_gives_name_the_functions_of_java_and_node() {
    let sources = repository("benches/programs/runtimes");
    let sandbox = Sandbox::new();
    finish(sandbox.command("javac").args(["-d", "."]).arg(sources.join("Planted.java"))).ok();
    let of_node = sources.join("planted.cjs").display().to_string();
    for (runtime, program, function) in [("java", "Planted", "Planted.repair"), ("node", &*of_node, "repair")] {
        record(&sandbox, &format!("{runtime} {program}")).ok();
        let said = verdict(&sandbox, "");
        let (_, advice) = said.split_once(&format!("run {runtime} with ")).unwrap_or_else(|| panic!("{said}"));
        let flags = advice.split(". ").next().unwrap();
        record(&sandbox, &format!("{runtime} {flags} {program}")).ok();
        let tables = sandbox.tables("explain trace.bin --stats=functions,thread_time", &[]);
        assert!(tables.row("functions", json!({"function": function}))["share"].as_f64() > Some(0.0));
        let is_service =
            |row: &&Value| ["Compiler", "V8Worker"].iter().any(|name| row["location"].to_string().contains(name));
        assert!(tables.rows("thread_time").iter().filter(is_service).all(|row| row["role"] == "helper"));
    }
}
