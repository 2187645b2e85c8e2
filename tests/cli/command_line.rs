//! What every user meets: outputs, statuses, errors and the forms of tables.

use crate::support::codes::*;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

fn with_sample() -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("samples/openmp.bin"), sandbox.path("in.bin")).unwrap();
    sandbox
}

#[test]
fn output_names_follow_eztrace() {
    let sandbox = with_sample();
    for arguments in ["", "-o stem", "-o named.paje -t PAJE", "--stats", "-o /dev/null"] {
        sandbox.tracemill(&format!("convert in.bin {arguments}"), &[]).ok();
    }
    assert_eq!(sandbox.listing(), ["in.bin", "named.paje", "out.trace", "stem.trace"]);
    assert_eq!(sandbox.tracemill("convert in.bin -o - -j 1", &[]).ok(), sandbox.read("out.trace"));
}

#[test]
fn a_bad_input_names_the_file_and_spares_the_earlier_output() {
    let sandbox = with_sample();
    sandbox.write("out.trace", "earlier");
    sandbox.write("empty.bin", "");
    sandbox.write("noise.bin", [0xf7; 500]);
    Script::default().save(&sandbox, "header.bin");
    for (file, cause) in [
        ("missing.bin", "No such file"),
        ("empty.bin", "empty"),
        ("noise.bin", "not a trace"),
        ("header.bin", "no events"),
    ] {
        sandbox.tracemill(&format!("convert {file} -o out.trace"), &[]).fails(1, &[file, cause]);
    }
    sandbox.tracemill("convert in.bin -o in.bin", &[]).fails(1, &["in.bin", "input"]);
    sandbox.tracemill("convert in.bin -o nowhere/out.trace", &[]).fails(1, &["nowhere/out.trace", "no such folder"]);
    assert_eq!(sandbox.read("out.trace"), "earlier");
    assert_eq!(sandbox.listing(), ["empty.bin", "header.bin", "in.bin", "noise.bin", "out.trace"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_not() {
    let sandbox = with_sample();
    sandbox.tracemill("convert in.bin -o /dev/full", &[]).fails(1, &["/dev/full", "No space left"]);
    let limited = format!("trap '' XFSZ; ulimit -f 1; exec {} convert in.bin", binary());
    finish(sandbox.command("sh").args(["-c", &limited])).fails(1, &["out.trace", "too large"]);
    assert_eq!(sandbox.listing(), ["in.bin"]);
    for line in ["convert in.bin -o -", "convert in.bin --stats", "dump in.bin"] {
        let (_, closed) = std::io::pipe().unwrap();
        let finished = finish(sandbox.tracemill_command(line, &[]).stdout(closed));
        assert_eq!((finished.status, &*finished.stderr), (Some(0), ""), "{line}");
    }
}

#[test]
fn wrong_usage_is_status_2_and_writes_nothing() {
    let sandbox = with_sample();
    for (arguments, word) in [
        ("-o - --stats", "stdout"),
        ("--json", "--stats"),
        ("--stats --csv", "one table"),
        ("-o x --stats=nonsense", "thread_states"),
        ("-o x --stats --sort nonsense", "nonsense"),
        ("-t nonsense", "nonsense"),
        ("--disable nonsense", "nonsense"),
        ("--begin 2s --end 1s", "--end"),
    ] {
        sandbox.tracemill(&format!("convert in.bin {arguments}"), &[]).fails(2, &[word]);
    }
    assert_eq!(sandbox.listing(), ["in.bin"]);
}

#[test]
fn a_trace_cut_anywhere_keeps_its_whole_records_and_says_so() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    (0..4).for_each(|lap| {
        _ = script.at(10 * lap, OMP_CRITICAL_WAIT, &[]).at(10 * lap + 1, OMP_CRITICAL_ENTER, &[]).at(
            10 * lap + 2,
            OMP_CRITICAL_LEAVE,
            &[],
        )
    });
    let whole = script.bytes("node", &[]);
    let header = whole.len() - 12 * 24;
    for length in (0..whole.len()).step_by(5) {
        sandbox.write("cut.bin", &whole[..length]);
        match length.saturating_sub(header) / 24 {
            0 => sandbox.tracemill("convert cut.bin", &[]).fails(1, &["cut.bin"]),
            records => {
                let tables = sandbox.tables("convert cut.bin --stats", &[]);
                assert_eq!(tables.rows("run")[0]["events"], records);
                assert!(
                    tables.anomalies().iter().any(|found| found.0.contains("cut") || found.0.contains("truncated")),
                    "{:?}",
                    tables.anomalies()
                );
            }
        }
    }
    sandbox.tracemill("convert cut.bin --strict", &[]).fails(1, &["cut.bin", "--strict"]);
    assert_eq!(sandbox.listing(), ["cut.bin"]);
}

#[test]
fn tables_sort_shorten_and_stay_when_empty() {
    let sandbox = with_sample();
    let column = |arguments: &str, name: &str| {
        let tables = sandbox.tables(&format!("convert in.bin --stats=regions,messages {arguments}"), &[]);
        assert!(tables.rows("messages").is_empty());
        tables.rows("regions").iter().map(|row| row[name].clone()).collect::<Vec<_>>()
    };
    // The program has three regions of four threads, one more of four, and one of two.
    assert_eq!(column("", "count"), [3, 1, 1]);
    assert_eq!(column("--sort regions.count:asc --sort threads:asc", "threads"), [2, 4, 4]);
    assert_eq!(
        column("--sort region:desc --top 1", "region"),
        ["OpenMP region 3", "OpenMP region 2", "OpenMP region 1"]
    );
    assert!(sandbox.tracemill("convert in.bin --stats=regions --top 1", &[]).ok().contains("and 2 more"));
    let csv = sandbox.tracemill("convert in.bin --stats=run --csv", &[]).ok();
    assert!(csv.starts_with("events,processes,threads,duration_ns\n76,1,4,"), "{csv}");
    let summary = sandbox.tracemill("convert in.bin --stats", &[]).ok();
    assert!(summary.lines().count() <= 30 && summary.lines().all(|line| line.chars().count() <= 110), "{summary}");
}

#[test]
fn unclaimed_codes_are_counted_and_litl_is_not_guessed_at() {
    let sandbox = Sandbox::new();
    Script::default()
        .at(1, 0x777, &[])
        .at(2, 0x888, &[])
        .at(3, 0x888, &[])
        .at(4, 1 << 40, &[])
        .save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin --stats", &[]);
    let advice = tables.row("anomalies", json!({"kind": "unclaimed_code", "count": 4}))["advice"].to_string();
    assert!(advice.contains("0x888 (2), 0x777 (1), 0x10000000000 (1)"), "{advice}");

    // The code of the sample's steps becomes that of an EZTrace critical section.
    let mut litl = std::fs::read(repository("samples/solver.bin")).unwrap();
    let position = litl.windows(5).position(|bytes| bytes == [1, 1, 0, 0, 2]).unwrap();
    litl[position..position + 4].copy_from_slice(&0x10005u32.to_le_bytes());
    sandbox.write("litl.bin", litl);
    let tables = sandbox.tables("convert litl.bin --stats", &[]);
    assert_eq!((tables.anomalies(), tables.rows("states").len()), (vec![("unclaimed_code", 299)], 0));
}

#[test]
fn names_from_a_trace_stay_text() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, RECORDER_SETUP, &[]).at(1, FUNCTION_ENTRY, &[8]).at(2, FUNCTION_EXIT, &[8]);
    sandbox.write("in.bin", script.bytes("node", &[(8, "=\u{1b}[2J\"a\",\nb")]));
    let text = sandbox.tracemill("convert in.bin --stats=all", &[]).ok();
    assert!(text.contains("=\\u{1b}[2J\"a\",\\nb") && !text.contains('\u{1b}'), "{text}");
    assert!(
        sandbox.tracemill("convert in.bin --stats=states --csv", &[]).ok().contains("\"'=\u{1b}[2J\"\"a\"\",\nb\"")
    );
}

#[test]
fn recursion_counts_once_and_the_opening_entry_is_no_call() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, FUNCTION_ENTRY, &[1]).at(0, RECORDER_SETUP, &[]);
    // f holds 600 nested calls of itself, and the innermost holds g, which is never left.
    (0..=600).for_each(|depth| _ = script.at(10 + depth, FUNCTION_ENTRY, &[2]).at(2000 - depth, FUNCTION_EXIT, &[2]));
    sandbox.write("in.bin", script.at(1000, FUNCTION_ENTRY, &[3]).bytes("node", &[(2, "f"), (3, "g")]));
    let tables = sandbox.tables("convert in.bin --stats", &[]);
    tables.row(
        "states",
        json!({"state": "f", "count": 601, "total_ns": 1990, "self_ns": 1590, "min_ns": 790, "max_ns": 1990}),
    );
    tables.row("calls", json!({"path": ["Working", "f"], "count": 1, "total_ns": 1990, "self_ns": 2}));
    tables.row("calls", json!({"path": ["Working", "f", "f"], "count": 600, "total_ns": 1988, "self_ns": 1588}));
    assert_eq!((tables.rows("states").len(), tables.anomalies()), (3, vec![("missing_exit", 1)]));
}

#[test]
fn frames_past_the_deepest_path_count_as_their_ancestor() {
    let sandbox = Sandbox::new();
    let mut script = Script::default();
    script.at(0, FUNCTION_ENTRY, &[1]).at(0, RECORDER_SETUP, &[]);
    for depth in 0..=600 {
        script.at(10 + depth, FUNCTION_ENTRY, &[2 + depth]).at(2000 - depth, FUNCTION_EXIT, &[2 + depth]);
    }
    script.save(&sandbox, "in.bin");
    let tables = sandbox.tables("convert in.bin --stats", &[]);
    tables.row("calls", json!({"depth": 511, "count": 1, "total_ns": 970, "self_ns": 970}));
    assert_eq!(tables.anomalies(), [("deep_call_path", 90)]);
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.tracemill(&format!("completions {shell}"), &[]).ok().contains("eztrace-names"));
    }
    sandbox.tracemill("manual man1", &[]).ok();
    assert!(sandbox.read("man1/tracemill-explain.1").contains("balance\\-floor"));
    assert!(sandbox.read("man1/tracemill-modules-new.1").contains(".SH EXAMPLES"));
}

#[test]
fn a_command_refuses_the_options_that_it_would_ignore() {
    for line in ["dump in.bin --ranks 1", "modules new solver -m other.xml", "modules -m other.xml new solver"] {
        assert_eq!(with_sample().tracemill(line, &[]).status, Some(2), "{line}");
    }
}
