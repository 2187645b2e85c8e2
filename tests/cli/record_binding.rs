//! Under `record`, each call reaches the function that the loader would have bound it to.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

const PLUGIN: &str = "tests/programs/plugin.c";
const HOST: &str = "tests/programs/host.c";
const GCC_LIBRARY: &str = "cc -O2 -fopenmp -shared -fPIC";

/// The output is `expected`, with and without `record`.
#[track_caller]
fn check(sandbox: &Sandbox, script: &str, expected: &str) {
    let line = format!("timeout 30 ./program {script}");
    let passive = [("OMP_WAIT_POLICY", "passive")];
    assert_eq!(finish(sandbox.command("sh").args(["-c", &line]).envs(passive)).ok().trim(), expected, "{script}");
    assert_eq!(finish(record_command(sandbox, &line).envs(passive)).ok().trim(), expected, "recorded: {script}");
}

/// Copies a file with libgomp's name changed in it, as the tools that make Python wheels do.
fn with_private_name(sandbox: &Sandbox, from: &std::path::Path, to: &str) {
    let mut bytes = std::fs::read(from).unwrap();
    let name = b"libgomp.so.1";
    while let Some(start) = bytes.windows(name.len()).position(|window| window == name) {
        bytes[start + 6] = b'q';
    }
    sandbox.write(to, bytes);
}

#[test]
fn a_private_libgomp_beside_a_global_one() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", HOST);
    let libgomp = finish(sandbox.command("cc").arg("-print-file-name=libgomp.so.1")).ok();
    with_private_name(&sandbox, libgomp.trim().as_ref(), "libgomq.so.1");
    compile_as(&sandbox, &format!("{GCC_LIBRARY} -Wl,-rpath,$ORIGIN"), PLUGIN, "system.so");
    for wheel in ["wheel.so", "second.so"] {
        with_private_name(&sandbox, &sandbox.path("system.so"), wheel);
    }
    let all = "call=sum call=shared_sum call=locked";
    let results = "5050 20204 4";
    for open in ["local", "lazy"] {
        check(&sandbox, &format!("{open}=./wheel.so global=libgomp.so.1 {all}"), results);
        check(&sandbox, &format!("global=libgomp.so.1 {open}=./wheel.so {all}"), results);
        let twice = format!("{results} {results}");
        check(&sandbox, &format!("{open}=./wheel.so {all} global=libgomp.so.1 {all}"), &twice);
        check(&sandbox, &format!("{open}=./wheel.so {all} global=libgomp.so.1 {open}=./second.so {all}"), &twice);
        check(&sandbox, &format!("{open}=./system.so {all} {open}=./wheel.so {all}"), &twice);
        let tables = all_tables(&sandbox);
        tables.row("process_regions", json!({"started": 6, "finished": 6}));
        assert_eq!(tables.anomalies(), []);
    }
}

#[test]
#[ignore = "needs clang and libomp"]
fn code_from_gcc_and_clang_in_one_process() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, GCC_LIBRARY, PLUGIN, "gcc.so");
    compile_as(&sandbox, "clang -O2 -fopenmp -shared -fPIC", PLUGIN, "clang.so");
    for linked in ["", "./gcc.so", "./clang.so", "./gcc.so ./clang.so", "./clang.so ./gcc.so"] {
        compile(&sandbox, &format!("cc -Wl,--no-as-needed {linked}"), HOST);
        for [first, second] in [["gcc", "clang"], ["clang", "gcc"]] {
            check(&sandbox, &format!("local=./{first}.so local=./{second}.so call=locked"), "4");
            let all = "call=sum call=locked";
            check(&sandbox, &format!("lazy=./{first}.so {all} lazy=./{second}.so {all}"), "5050 4 5050 4");
            assert_eq!(sum(&all_tables(&sandbox), "locks", ("kind", "lock"), "acquisitions"), 8, "{linked}");
        }
    }
}

#[test]
fn a_plugin_that_is_replaced_runs_its_new_code() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", HOST);
    for edition in [1, 2] {
        compile_as(&sandbox, &format!("{GCC_LIBRARY} -DEDITION={edition}"), PLUGIN, &format!("{edition}.so"));
    }
    let round = |edition| format!("replace={edition}.so local=./plugin.so call=edition call=edition close");
    assert_eq!(record(&sandbox, &format!("./program {} {}", round(1), round(2))).ok(), "101 102 201 202 ");
    all_tables(&sandbox).row("regions", json!({"region": "OpenMP region edition._omp_fn.0", "count": 2}));
}

#[test]
fn a_program_without_openmp_finds_none() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -fPIE -pie", HOST);
    check(&sandbox, "weak exists=omp_set_lock exists=GOMP_parallel exists=__kmpc_doacross_wait", "0 0 0 0 0");
}

#[test]
fn a_library_that_was_linked_without_its_runtime_is_recorded() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc -O2 -fopenmp -fPIC -c", PLUGIN, "plugin.o");
    finish(sandbox.command("cc").args(["-shared", "plugin.o", "-o", "plugin.so"])).ok();
    compile(&sandbox, "cc -Wl,--no-as-needed ./plugin.so -lgomp", HOST);
    check(&sandbox, "call=shared_sum", "20204");
    all_tables(&sandbox).row("states", json!({"state": "OpenMP critical", "count": 4}));
}

#[test]
#[ignore = "needs clang and libomp"]
fn the_users_own_openmp_tool_keeps_its_place() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "clang -fopenmp -shared -fPIC", PLUGIN, "plugin.so");
    compile(&sandbox, "cc", HOST);
    sandbox.write("tool.c", "int puts(const char *); void *ompt_start_tool(void) { puts(\"tool\"); return 0; }");
    finish(sandbox.command("cc").args(["-shared", "-fPIC", "tool.c", "-o", "tool.so"])).ok();
    let mut command = record_command(&sandbox, "./program local=./plugin.so call=sum");
    let finished = finish(command.env("OMP_TOOL_LIBRARIES", "./tool.so"));
    assert!(finished.stderr.contains("OMP_TOOL_LIBRARIES"), "{}", finished.stderr);
    assert_eq!(finished.ok(), "tool\n5050 ");
}

#[test]
fn a_loader_that_starts_its_layers_with_properties_is_served() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc", "tests/programs/layer_loader.c");
    record(&sandbox, "./program").ok();
    all_tables(&sandbox).row("states", json!({"state": "clFinish", "count": 1}));
}
