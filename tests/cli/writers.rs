//! Every output format, judged by its own reader and by reading it back.

use crate::support::otf2::{Field::*, *};
use crate::support::readers::{self, EXTENSIONS, Found};
use crate::support::*;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const EPOCH: u64 = 1_700_000_000_000_000_000;

fn hard_names() -> Vec<Vec<u8>> {
    let names = [
        &b"say \"hi\""[..],
        b"a, b",
        b"two\nlines",
        b"#hash",
        b"caf\xe9",
        b"=1+1",
        b"back\\slash",
        b"~1",
        b"0",
        &[b'x'; 5000],
    ];
    names.map(Vec::from).into()
}

/// Calls of 1,001 ns one after another, then one of no length at the last instant.
fn back_to_back(sandbox: &Sandbox, names: &[Vec<u8>]) -> Vec<(String, u64, u64)> {
    let mut archive = Archive::new(1_000_000_000, 1, 1);
    let mut expected = Vec::new();
    for (name, index) in names.iter().chain([&b"last".to_vec()]).zip(0..) {
        let region = archive.region(name, role::FUNCTION, paradigm::USER);
        let start = 1001 * index;
        let end = 1001 * (index + 1).min(names.len() as u64);
        archive.events[0].call(EPOCH + start, EPOCH + end, region);
        expected.push((String::from_utf8_lossy(name).into_owned(), start, end));
    }
    archive.save(&sandbox.path("in.otf2"));
    expected
}

fn overlapping_spans(sandbox: &Sandbox) {
    let body = "0 P 0 Process\n0 Q P Queue\n0 L P Lane\n1 S Q State\n1 T L State\n8 a S a work-span\n8 b T b work-span\n\
        3 0 p P 0 \"rank 0\"\n3 0 q Q p \"rank 0 queue 0\"\n3 0 l L p \"rank 0 queue 0 lane 1\"\n5 0 q S a\n5 3 l T b\n6 5 q S\n6 7 l T\n";
    sandbox.write("in.paje", crate::paje_input::header() + body);
}

fn written(sandbox: &Sandbox, input: &Path, extension: &str) -> Found {
    sandbox.tracemill(&format!("convert -o out.{extension}"), &[input]).ok();
    readers::read(sandbox, &format!("out.{extension}"))
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[track_caller]
fn assert_reads_back(sandbox: &Sandbox, input: &Path) {
    let states = |input: &Path| {
        let cells = |row: &Value| {
            ["state", "class", "count", "total_ns", "self_ns", "min_ns", "max_ns"].map(|column| row[column].to_string())
        };
        sorted(sandbox.tables("convert --stats=states", &[input]).rows("states").iter().map(cells).collect())
    };
    let original = states(input);
    for output in ["back.trace", "back.otf2"] {
        sandbox.tracemill(&format!("convert -o {output}"), &[input]).ok();
        assert_eq!(states(Path::new(output)), original, "{} as {output}", input.display());
    }
}

#[test]
fn paje_and_otf2_read_back_the_same() {
    let sandbox = Sandbox::new();
    overlapping_spans(&sandbox);
    back_to_back(&sandbox, &vec![b"step".to_vec(); 30_000]);
    for input in [repository("samples/openmp.bin"), "in.paje".into(), "in.otf2".into()] {
        assert_reads_back(&sandbox, &input);
    }
}

#[test]
fn names_stay_text_in_csv_and_json() {
    let sandbox = Sandbox::new();
    let expected: Vec<_> = back_to_back(&sandbox, &hard_names()).into_iter().map(|state| state.0).collect();
    let table = sandbox.tracemill("convert in.otf2 --strict -t csv -o -", &[]).ok();
    let names: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).records().map(|row| row.unwrap()[1].to_owned()).collect();
    assert_eq!(names, expected.iter().map(|name| name.replace("=1", "'=1")).collect::<Vec<_>>());
    let trace: Value =
        serde_json::from_str(&sandbox.tracemill("convert in.otf2 --strict -t chrome -o -", &[]).ok()).unwrap();
    let begins = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "B");
    assert_eq!(begins.map(|event| event["name"].as_str().unwrap()).collect::<Vec<_>>(), expected);
    assert_eq!(sandbox.tables("convert in.otf2 -o a.trace --stats=anomalies", &[]).anomalies(), [("name_altered", 4)]);
}

#[test]
#[ignore = "needs the reader of each format"]
fn names_survive_every_format() {
    let sandbox = Sandbox::new();
    let states = back_to_back(&sandbox, &hard_names());
    for extension in EXTENSIONS {
        let as_held = |name: &str| match (extension, name.replace('"', "'").replace('\n', " ")) {
            ("trace", plain) => plain.replace("~1", "~1 ").chars().take(3600).collect(),
            ("otf", plain) => plain,
            // Perfetto 52 undoes the escapes of JSON only in a name that has a quote.
            ("json", _) => name.replace('\\', "\\\\").replace('\n', "\\n"),
            ("csv", _) => name.replace("=1", "'=1"),
            _ => name.into(),
        };
        let expected = sorted(states.iter().map(|(name, start, end)| (as_held(name), *start, *end)).collect());
        assert_eq!(written(&sandbox, "in.otf2".as_ref(), extension).states, expected, "{extension}");
    }
    paje::assert_accepted(&sandbox, "out.trace");
}

#[test]
#[ignore = "needs the reader of each format"]
fn awkward_times_survive_every_format() {
    let sandbox = Sandbox::new();
    overlapping_spans(&sandbox);
    let steps = sorted(back_to_back(&sandbox, &vec![b"step".to_vec(); 1000]));
    let mut archive = Archive::new(2_400_000_000, 1, 1);
    let region = archive.region("cycles", role::FUNCTION, paradigm::USER);
    let origin = 7_396_895_680_097_484;
    archive.events[0].call(origin, origin + 12, region).call(origin + 2400, origin + 2_400_000_000, region);
    archive.save(&sandbox.path("cycles.otf2"));
    let cases = [
        ("in.paje", vec![("a".into(), 0, 5_000_000), ("b".into(), 3_000_000, 7_000_000)]),
        ("in.otf2", steps),
        ("cycles.otf2", vec![("cycles".into(), 0, 5), ("cycles".into(), 1000, 1_000_000_000)]),
    ];
    for ((input, expected), extension) in cases.iter().flat_map(|case| EXTENSIONS.map(|extension| (case, extension))) {
        assert_eq!(written(&sandbox, input.as_ref(), extension).states, *expected, "{input} as {extension}");
    }
}

#[test]
#[ignore = "needs the reader of each format"]
fn a_receive_posted_early_still_gets_a_forward_arrow_and_ranks_keep_their_order() {
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(1_000_000_000, 12, 1);
    let [send, receive] =
        ["MPI_Send", "MPI_Recv"].map(|name| archive.region(name, role::POINT_TO_POINT, paradigm::MPI));
    let message = |peer| [Number(peer), Number(0), Number(7), Number(64)];
    archive.events[10].enter(30, send).event(30, event::SEND, &message(2)).leave(40, send);
    archive.events[2].enter(10, receive).event(50, event::RECV, &message(10)).leave(50, receive);
    archive.save(&sandbox.path("in.otf2"));
    for extension in EXTENSIONS {
        assert_eq!(written(&sandbox, "in.otf2".as_ref(), extension).messages, [(20, 40)], "{extension}");
    }
    let order = "select name from track where name glob 'rank *' and name not glob '*thread*' \
        and extract_arg(source_arg_set_id, 'sibling_order_rank') > 0 order by extract_arg(source_arg_set_id, 'sibling_order_rank')";
    let bytes = "select extract_arg(arg_set_id, 'debug.bytes') from slice where name = 'send'";

    assert_eq!(
        readers::perfetto_query(&sandbox, "out.pftrace", &[order, bytes]),
        [json!([["rank 2"], ["rank 10"]]), json!([[64]])]
    );
}

/// Messages of one channel pair in order in some formats, so only the sets of their ends must agree.
fn ends(arrows: &[(u64, u64)]) -> [Vec<u64>; 2] {
    [sorted(arrows.iter().map(|arrow| arrow.0).collect()), sorted(arrows.iter().map(|arrow| arrow.1).collect())]
}

fn assert_every_format_agrees(inputs: Vec<PathBuf>) {
    assert!(!inputs.is_empty());
    for input in inputs {
        let sandbox = Sandbox::new();
        let tables = sandbox.tables("convert --stats=run,states", &[&input]);
        let [reference, others @ ..] = EXTENSIONS.map(|extension| {
            let mut found = written(&sandbox, &input, extension);
            // Some readers keep times in doubles, so in a run of months only the names can agree.
            if tables.rows("run")[0]["duration_ns"].as_u64().unwrap() > 1 << 52 {
                found.states.iter_mut().for_each(|state| (state.1, state.2) = (0, 0));
            }
            found
        });
        for row in tables.rows("states") {
            let drawn = reference.states.iter().filter(|state| row["state"] == state.0);
            let same_name = tables.rows("states").iter().filter(|other| other["state"] == row["state"]);
            assert_eq!(
                drawn.count() as u64,
                same_name.map(|row| row["count"].as_u64().unwrap()).sum::<u64>(),
                "{row} in {}",
                input.display()
            );
        }
        for (found, extension) in others.iter().zip(&EXTENSIONS[1..]) {
            let case = format!("{} as {extension}", input.display());
            // OTF2 has records of its own for a pending request.
            let is_drawn = |state: &&(String, u64, u64)| *extension != "otf2" || !state.0.ends_with(" pending");
            assert!(found.states.iter().eq(reference.states.iter().filter(is_drawn)), "states of {case}");
            assert_eq!(ends(&found.messages), ends(&reference.messages), "{case}");
            assert!(found.arrows.is_none() || found.arrows == reference.arrows, "arrows of {case}");
            assert_eq!(found.samples, others[0].samples, "{case}");
            assert!(found.collectives.is_none() || found.collectives == others[0].collectives, "collectives of {case}");
        }
        assert_reads_back(&sandbox, &input);
    }
}

macro_rules! corpus_tests {
    ($($name:ident: $folder:literal,)*) => {$(
        #[test]
        #[ignore = "needs the reference corpus and the reader of each format"]
        fn $name() {
            assert_every_format_agrees(entries(&corpus($folder)).into_iter().filter(|case| case.is_dir()).collect());
        }
    )*};
}

corpus_tests! {
    every_format_agrees_on_eztrace: "eztrace",
    every_format_agrees_on_litl: "litl",
    every_format_agrees_on_opencl: "opencl",
    every_format_agrees_on_otf2: "otf2",
    every_format_agrees_on_paje: "paje",
    every_format_agrees_on_starpu: "starpu",
}

#[test]
#[ignore = "needs the reference corpus and DuckDB"]
fn the_documented_queries_agree_with_the_tables() {
    let sandbox = Sandbox::new();
    let page = std::fs::read_to_string(repository("docs/table-output.md")).unwrap();
    let queries = page.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let tables = sandbox.tables(
        "convert -o run.parquet --stats=states,thread_states,messages",
        &[&corpus("otf2/eztrace-mpi-late-rank")],
    );
    let answers = readers::python(&sandbox, &["sql"].into_iter().chain(queries).collect::<Vec<_>>());
    let [states, waits, messages] = [0, 1, 2].map(|query| answers[query].as_array().unwrap());
    assert_eq!(
        [states.len(), waits.len(), messages.len()],
        [tables.rows("states").len(), 4, tables.rows("messages").len()]
    );
    for row in states {
        tables.row("states", json!({"state": row[0], "count": row[1], "self_ns": row[2]}));
    }
    for row in waits {
        let own =
            tables.rows("thread_states").iter().filter(|state| state["process"] == row[0] && state["class"] == "wait");
        assert_eq!(row[1], own.map(|state| state["self_ns"].as_u64().unwrap()).sum::<u64>());
    }
    for row in messages {
        tables.row("messages", json!({"from": row[0], "to": row[1], "count": row[2], "bytes": row[3]}));
    }
}

#[test]
fn a_formula_stays_text_in_a_table_of_commands_and_reads_back() {
    let sandbox = Sandbox::new();
    sandbox.write("in.tsv", "@queue\t0\t5\t=1+1\n");
    sandbox.tracemill("convert in.tsv -o out.tsv", &[]).ok();
    assert_eq!(sandbox.read("out.tsv"), "'@queue\t0\t5\t'=1+1\n");
    sandbox.tables("convert out.tsv --stats=commands", &[]).row("commands", json!({"command": "=1+1"}));
}

#[test]
fn a_long_name_loses_its_parameters_first() {
    let sandbox = Sandbox::new();
    let name = format!("OpenMP region CalcHourglassForce({}Domain&)", "std::vector<double, Allocator>&, ".repeat(4));
    back_to_back(&sandbox, &[name.into()]);
    for table in ["states", "calls", "critical_path"] {
        let text = sandbox.tracemill(&format!("convert in.otf2 --stats={table}"), &[]).ok();
        assert!(text.contains("OpenMP region CalcHourglassForce(…)"), "{text}");
    }
}
