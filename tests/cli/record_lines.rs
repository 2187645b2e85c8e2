//! Lines of the source, and names from debug information that lies elsewhere.

use crate::support::browser::browse_in_both;
use crate::support::recording::*;
use crate::support::*;
use serde_json::json;

const SOURCE: &str = "tests/programs/lines.c";

/// `lines.c:7`, for the line with this comment.
fn place_of(comment: &str) -> String {
    let text = std::fs::read_to_string(repository(SOURCE)).unwrap();
    format!("lines.c:{}", 1 + text.lines().position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap())
}

fn built_with(line: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, line, SOURCE);
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) {
    finish(sandbox.command("sh").args(["-c", line])).ok();
}

fn verdict(sandbox: &Sandbox) -> String {
    Vec::from_iter(sandbox.tracemill("explain trace.bin", &[]).ok().split_whitespace()).join(" ")
}

#[track_caller]
fn check_lines(sandbox: &Sandbox) {
    let tables = all_tables(sandbox);
    let ends_in = |row: &serde_json::Value, comment| row["source"].as_str().unwrap().ends_with(&place_of(comment));
    let [hottest, second, ..] = tables.rows("lines") else { panic!("{:#}", tables.0["lines"]) };
    assert!(ends_in(hottest, "hottest") && hottest["function"] == "inlined", "{hottest}");
    assert!(ends_in(second, "second") && second["function"] == "solve", "{second}");
    assert!(ends_in(tables.row("call_sites", json!({"call": "usleep", "function": "solve", "count": 1})), "call"));
}

#[test]
fn brief_processes_keep_their_commands_name_beside_one_that_stands_out() {
    let sandbox = Sandbox::new();
    sandbox.write("brief.sh", ":");
    sandbox.write("long.sh", "count=0; while [ $count -lt 300000 ]; do count=$((count + 1)); done");
    sandbox.write("all.sh", "for name in brief brief brief long; do sh $name.sh; done; exit 0");
    record(&sandbox, "sh all.sh").ok();
    let tables = all_tables(&sandbox);
    let roots =
        tables.rows("profile").iter().filter(|row| row["depth"] == 0).map(|row| row["path"][0].as_str().unwrap());
    let mut roots = Vec::from_iter(roots);
    roots.sort_unstable();
    assert_eq!(roots, ["sh", "sh long.sh"]);
}

#[test]
fn samples_and_calls_have_their_lines() {
    let sandbox = built_with("cc -O2 -g");
    record(&sandbox, "./program").ok();
    check_lines(&sandbox);
    let verdict = verdict(&sandbox);
    assert!(verdict.contains(&format!("in inlined (hottest at {})", place_of("hottest"))), "{verdict}");

    for (option, has_source) in [("", false), ("--source", true)] {
        sandbox.tracemill(&format!("explain trace.bin -o report.html {option}"), &[]).ok();
        let page = sandbox.read("report.html");
        assert_eq!(page.contains("i++) sink = sink + 1;"), has_source);
        assert!(!page.contains(repository("").to_str().unwrap()));
    }
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn the_page_shows_a_functions_lines() {
    let sandbox = built_with("cc -O2 -g");
    record(&sandbox, "./program").ok();
    sandbox.tracemill("explain trace.bin -o report.html --source", &[]).ok();
    let facts = json!({"hottest": place_of("hottest"), "second": place_of("second")});
    browse_in_both(&sandbox, "lines", facts);
}

#[test]
fn split_debug_information_is_read() {
    let sandbox = built_with("cc -O2 -g -gsplit-dwarf");
    record(&sandbox, "./program").ok();
    check_lines(&sandbox);
}

#[test]
#[ignore = "needs dwp"]
fn a_package_of_split_debug_information_is_read() {
    let sandbox = built_with("cc -O2 -gdwarf-4 -gsplit-dwarf");
    run(&sandbox, "dwp -e program && rm *.dwo");
    record(&sandbox, "./program").ok();
    check_lines(&sandbox);
}

#[test]
#[ignore = "needs xz"]
fn symbols_that_are_packed_into_a_stripped_program_are_read() {
    let sandbox = built_with("cc -O2");
    run(&sandbox, "objcopy --only-keep-debug program symbols && xz symbols && strip program");
    run(&sandbox, "objcopy --add-section .gnu_debugdata=symbols.xz program");
    record(&sandbox, "./program").ok();
    all_tables(&sandbox).row("profile", json!({"path": ["main", "solve"]}));
}

/// The client here is a script, which knows one file.
#[test]
fn a_stripped_program_is_told_how_to_get_names_and_then_gets_them() {
    let sandbox = built_with("cc -O2 -g -Wl,--build-id=0xabcdef01");
    sandbox.write("bin/debuginfod-find", "#!/bin/sh\n[ \"$*\" = 'debuginfo abcdef01' ] && echo \"$PWD/cached\"\n");
    run(&sandbox, "chmod +x bin/* && objcopy --only-keep-debug program cached && strip program");
    let record_with_servers = |servers| {
        let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        finish(record_command(&sandbox, "./program").env("PATH", path).env("DEBUGINFOD_URLS", servers)).ok();
    };
    record_with_servers("");
    let advice = verdict(&sandbox);
    assert!(
        advice.contains("in program, which is stripped") && advice.matches("DEBUGINFOD_URLS").count() == 1,
        "{advice}"
    );
    record_with_servers("file:///nowhere");
    check_lines(&sandbox);
    assert!(!verdict(&sandbox).contains("stripped"));
}

#[test]
fn a_function_with_no_debug_information_is_not_given_its_callers_place() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.c", "void crunch(void) { for (volatile long i = 0; i < 200000000; i++) {} }\n");
    sandbox.write("caller.c", "void crunch(void);\nint main(void) { crunch(); return 0; }\n");
    run(&sandbox, "cc -c plain.c && cc -g caller.c plain.o -o program");
    record(&sandbox, "./program").ok();
    let verdict = verdict(&sandbox);
    assert!(verdict.contains("crunch") && !verdict.contains("caller.c"), "{verdict}");
}

#[test]
#[ignore = "needs a C++ compiler and gfortran"]
fn names_are_as_the_user_wrote_them() {
    let sandbox = Sandbox::new();
    let template = "#include <thread>\nnamespace mesh { template <class T> __attribute__((noinline)) void release(T) {
        for (volatile long i = 0; i < 100000000; i = i + 1) {} } }
        int main() { std::thread([] { mesh::release(1.0); }).join(); }\n";
    sandbox.write("threads.cpp", template);
    run(&sandbox, "c++ -g -pthread threads.cpp -o program");
    record(&sandbox, "./program").ok();
    let tables = all_tables(&sandbox);
    let is_release = |row: &&serde_json::Value| row["path"].to_string().contains("release");
    let path = &tables.rows("profile").iter().find(is_release).unwrap()["path"];
    assert_eq!(path.as_array().unwrap().len(), 2, "only the lambda calls it: {path}");
    for glob in ["release", "release*", "mesh::release<double>"] {
        let tables = sandbox.tables(&format!("explain trace.bin --what-if {glob}=0"), &[]);
        let [before, after] = ["duration_ns", "predicted_ns"].map(|column| tables.rows("what_if")[0][column].as_u64());
        assert!(after < before, "{glob}");
    }
    sandbox.tracemill("explain trace.bin --what-if relaese=0", &[]).fails(2, &["the nearest is", "mesh::release"]);

    let module =
        "module grid\ncontains\nsubroutine relax()\n!$omp parallel\nprint *, 1\n!$omp end parallel\nend subroutine
        end module\nuse grid\ncall relax()\nend\n";
    sandbox.write("grid.f90", module);
    run(&sandbox, "gfortran -g -fopenmp grid.f90 -o program");
    record(&sandbox, "./program").ok();
    all_tables(&sandbox).row("regions", json!({"region": "OpenMP region grid::relax._omp_fn.0"}));
}
