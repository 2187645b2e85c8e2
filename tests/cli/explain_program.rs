//! `explain -- PROGRAM`, which records first.

use crate::support::recording::*;
use crate::support::*;
use serde_json::Value;

fn tracemill(sandbox: &Sandbox, line: &str) -> Finished {
    finish(sandbox.tracemill_command(line, &[]).env("XDG_CACHE_HOME", sandbox.path("cache")))
}

#[test]
fn a_program_after_two_dashes_is_recorded_and_keeps_its_status() {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc -g -finstrument-functions", "tests/programs/late_thread.c", "late");
    let run = tracemill(&sandbox, "explain -- ./late 3");
    assert_eq!(run.status, Some(3), "{}", run.stderr);
    assert!(run.stdout.starts_with("done\n") && run.stdout.contains("\n1. load (late_thread.c:"), "{}", run.stdout);
    assert!(run.stderr.contains("the trace is in tracemill-late.bin"), "{}", run.stderr);
    assert_eq!(sandbox.tracemill("explain tracemill-late.bin", &[]).ok(), run.stdout["done\n".len()..]);
}

#[test]
fn what_follows_two_dashes_is_never_a_trace() {
    let sandbox = Sandbox::new();
    sandbox.write("echo/in.bin", std::fs::read(repository("samples/openmp.bin")).unwrap());
    assert!(tracemill(&sandbox, "explain -- echo hello").ok().starts_with("hello\n"));
    tracemill(&sandbox, "explain echo/in.bin -- echo").fails(2, &["either traces or a program"]);
    for (program, status) in [("./missing", 127), ("echo/in.bin", 126), ("./echo", 126)] {
        let [explained, recorded] =
            ["explain", "record"].map(|command| tracemill(&sandbox, &format!("{command} -- {program}")));
        assert_eq!((explained.status, &explained.stderr), (recorded.status, &recorded.stderr));
        explained.fails(status, &["cannot run", program]);
    }
}

#[test]
fn the_recorder_gets_its_options_and_its_name() {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g -finstrument-functions", "tests/programs/late_thread.c");
    let has_load = |options: &str| {
        let printed = tracemill(&sandbox, &format!("explain -o mine.bin {options} --stats=states -- ./program 0")).ok();
        assert_eq!(printed["done\n".len()..], sandbox.tracemill("explain mine.bin --stats=states", &[]).ok());
        printed.contains("load")
    };
    assert!(has_load("--no-budget --max-size 10M"));
    assert!(!has_load("--skip calls --no-samples"));
    assert!(!sandbox.path("tracemill-program.bin").exists());
    for option in ["--skip mpi", "--no-samples", "--min-call 1us", "--max-depth 3", "--max-size 1M", "--no-budget"] {
        tracemill(&sandbox, &format!("explain mine.bin {option}"))
            .fails(2, &[option.split(' ').next().unwrap(), "program"]);
    }
}

#[test]
fn a_page_gives_sources_from_the_root_of_the_project_and_no_other_path() {
    let sandbox = Sandbox::new();
    let project = "ann lee/solver";
    let pause = "#include <unistd.h>\nvoid pause_a_little(void) { usleep(2000); }\n";
    sandbox.write(&format!("{project}/lib/pause.c"), pause);
    sandbox
        .write(&format!("{project}/src/main.c"), "void pause_a_little(void);\nint main(void) { pause_a_little(); }\n");
    let mut compiler = sandbox.command("cc");
    compiler.args(["-g", "-finstrument-functions", "-o", "solver", "src/main.c", "lib/pause.c"]);
    finish(compiler.current_dir(sandbox.path(project))).ok();
    let mut explain = sandbox.tracemill_command("explain -o page.html --", &[&sandbox.path(project).join("solver")]);
    finish(explain.env("XDG_CACHE_HOME", sandbox.path("cache"))).ok();
    let page = sandbox.read("page.html");
    assert!(page.contains("\"src/main.c:2\"") && page.contains("\"lib/pause.c:2\""));

    // This sample has events that no module claims, and the warning names its file.
    let trace = sandbox.write("ann lee/my run.bin", std::fs::read(repository("samples/kitchen.bin")).unwrap());
    let module = sandbox.write("ann lee/solver.xml", std::fs::read(repository("modules/examples/solver.xml")).unwrap());
    sandbox.tracemill("convert -o other.html -m", &[&module, &trace]).ok();
    let other = sandbox.read("other.html");
    assert!(other.contains("\"title\":\"my run.bin\"") && other.contains("\"my run.bin, byte "));
    assert!(other.contains(&Value::from("'my run.bin' --module 'solver.xml'").to_string()));
    let folder = sandbox.path("");
    for private in ["ann lee", "lee/", folder.file_name().unwrap().to_str().unwrap(), "/usr/"] {
        assert!(!page.contains(private) && !other.contains(private), "{private}");
    }
}
