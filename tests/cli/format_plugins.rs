//! Plugins that read or write a whole format, and the two examples of them.

use crate::plugins::{build_rust, compile};
use crate::support::*;
use serde_json::json;
use std::collections::BTreeMap;

/// Makes and builds the start of a plugin, and returns the option that loads it.
fn start(sandbox: &Sandbox, kind: &str, language: &str) -> &'static str {
    sandbox.tracemill(&format!("modules new plugin --kind {kind} --lang {language}"), &[]).ok();
    if language == "c" {
        compile(sandbox, "plugin", &sandbox.path("plugin/plugin.c"), &[]);
        "-m libplugin.so"
    } else {
        build_rust(sandbox, None);
        "-m built/debug/libplugin.so"
    }
}

#[test]
fn a_new_reader_finds_the_function_that_held_a_lock() {
    for language in ["c", "rust"] {
        let sandbox = Sandbox::new();
        let plugin = start(&sandbox, "reader", language);
        let tables = sandbox.tables(&format!("explain plugin/example.log --strict {plugin}"), &[]);
        assert_eq!(tables.rows("causes")[0]["path"], json!(["update", "rebalance"]));
        tables.row("waits", json!({"kind": "lock", "wait_ns": 99_000_000}));

        let log = sandbox.read("plugin/example.log");
        let convert = |file: &str| sandbox.tracemill(&format!("convert {file} -t csv -o - {plugin}"), &[]).ok();
        sandbox.write("saved.log", format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")));
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut packed, log.as_bytes()).unwrap();
        sandbox.write("packed", packed.finish().unwrap());
        for file in ["saved.log", "packed"] {
            assert_eq!(convert(file), convert("plugin/example.log"), "{file}");
        }

        sandbox.write("damaged.log", log.replace("5000 1 enter", "?\n5000 1 enter"));
        sandbox
            .tracemill(&format!("convert damaged.log --strict --stats {plugin}"), &[])
            .fails(1, &["bad_line", "line 7"]);
        sandbox.tracemill("convert plugin/example.log", &[]).fails(1, &["not a trace"]);
        assert!(sandbox.tracemill(&format!("modules list {plugin}"), &[]).ok().contains("reader"));
    }
}

#[test]
fn a_new_writer_is_chosen_by_its_name_or_its_extension() {
    for language in ["c", "rust"] {
        let sandbox = Sandbox::new();
        let plugin = start(&sandbox, "writer", language);
        let mut script = script::Script::default();
        script.at(10, 0x101, &[0, 1]).at(35, 0x102, &[]).save(&sandbox, "in.bin");
        let module = repository("modules/examples/solver.xml");
        let convert = |options: &str| sandbox.tracemill(&format!("convert in.bin {plugin} {options} -m"), &[&module]);
        let written = convert("-t plugin -o -").ok();
        // The module's state, and the one that lies under every state of an FxT thread.
        let states: Vec<_> = written.lines().map(|line| line.rsplit('\t').next().unwrap()).collect();
        assert!(written.starts_with("0\t25\tprocess 0 thread 0"), "{written}");
        assert_eq!(states, ["Solver step", "Working"]);
        convert("-o out.plugin").ok();
        assert_eq!(sandbox.read("out.plugin"), written);
        convert("-t other").fails(2, &["-t other", "perfetto", "plugin"]);
    }
}

const MESSAGES: &str = r#"<module name="messages" format="1">
  <state id="receive" class="wait"/><state id="outer"/><state id="refused"/><counter id="level"/>
  <event code="0x900" params="rank:u64"><rank rank="rank" size="2"/><push state="outer"/></event>
  <event code="0x901" params="to:u64"><send peer="to" bytes="8"/><set counter="level" value="2.5"/><instant name="sent"/></event>
  <event code="0x902"><push state="receive"/></event>
  <event code="0x903" params="from:u64"><complete peer="from"/><pop/></event>
  <event code="0x904"><pop/></event>
  <event code="0x905"><push state="refused"/></event>
</module>"#;

const EXCHANGE: &str =
    "codes\n0 0 1 900 0\n0 1 1 900 1\n10 1 1 902 0\n40 0 1 901 1\n50 1 1 903 0\n60 0 1 904 0\n70 1 1 904 0\n";

fn with_codes() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "formats", &repository("tests/programs/formats.c"), &[]);
    sandbox.write("messages.xml", MESSAGES);
    sandbox.write("run.txt", EXCHANGE);
    sandbox
}

#[test]
fn coded_items_go_to_the_modules_and_a_writer_sees_the_records() {
    let sandbox = with_codes();
    let listing =
        sandbox.tracemill("convert run.txt -m libformats.so -m messages.xml --strict -t listing -o -", &[]).ok();
    for line in [
        "10 kind 3 in 1 'receive' from 0 own 0 bytes 0 value 0",
        "40 kind 11 in 0 '' from 0 own 0 bytes 8 value 0",
        "40 kind 8 in 0 'level' from 0 own 0 bytes 0 value 2.5",
        "40 kind 7 in 0 'sent' from 0 own 0 bytes 0 value 0",
        "50 kind 12 in 1 '' from 0 own 0 bytes 8 value 0",
        "70 kind 4 in 1 'outer' from 0 own 30 bytes 0 value 0",
    ] {
        assert!(listing.lines().any(|found| found == line), "{line} in {listing}");
    }
    assert!(listing.lines().map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()).is_sorted());

    sandbox.write("run.txt", EXCHANGE.replace("60 0", "30 0"));
    let tables = sandbox.tables("convert run.txt -m libformats.so -m messages.xml --stats", &[]);
    assert_eq!(tables.anomalies(), [("item_out_of_order", 1)]);
}

#[test]
fn a_reader_of_one_process_loses_no_item_that_names_another() {
    let sandbox = with_codes();
    compile(&sandbox, "formats", &repository("tests/programs/formats.c"), &["-DONE_PROCESS"]);
    sandbox.write("run.txt", "codes\n0 3 1 900 0\n5 4 2 900 0\n60 3 1 904 0\n70 4 2 904 0\n");
    let tables = sandbox.tables("convert run.txt -m libformats.so -m messages.xml --strict --stats", &[]);
    tables.row("run", json!({"events": 4, "processes": 1, "threads": 2}));
}

#[test]
fn a_failure_names_the_plugin_the_file_and_the_place_and_leaves_no_output() {
    let sandbox = with_codes();
    sandbox.write("out.list", "older");
    let convert = || sandbox.tracemill("convert run.txt -m libformats.so -m messages.xml -o out.list", &[]);
    sandbox.write("run.txt", EXCHANGE.replace("50 1 1", "fifty"));
    convert().fails(1, &["run.txt, line 6", "reader codes (libformats.so)", "five numbers"]);
    sandbox.write("run.txt", EXCHANGE.replace("60 0 1 904", "60 0 1 905"));
    convert().fails(1, &["out.list", "writer listing (libformats.so)", "at 60 ns", "cannot hold that"]);
    sandbox.write("run.txt", format!("codes\n{}", "0".repeat(2 << 20)));
    convert().fails(1, &["run.txt, line 2", "1 MiB"]);
    assert_eq!(sandbox.read("out.list"), "older");
    assert_eq!(sandbox.listing(), ["libformats.so", "messages.xml", "out.list", "run.txt"]);
}

#[test]
fn formats_load_from_the_module_path() {
    let sandbox = with_codes();
    let mut convert = sandbox.tracemill_command("convert run.txt --strict -o out.list", &[]);
    finish(convert.env("TRACEMILL_MODULE_PATH", sandbox.path(""))).ok();
    assert!(sandbox.read("out.list").contains("'outer'"));
    let checked = sandbox.tracemill("modules check libformats.so", &[]).ok();
    assert!(checked.contains("reader, with the codes of FxT") && checked.contains("-t listing"), "{checked}");
    sandbox.tracemill("convert run.txt -m libformats.so --disable codes", &[]).fails(1, &["not a trace"]);
}

fn with_examples() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["perf_script", "folded"] {
        compile(&sandbox, name, &repository("modules/examples").join(name).with_extension("c"), &[]);
    }
    sandbox
}

const TO_FOLDED: &str = "convert perf.txt --strict -m libperf_script.so -m libfolded.so -t folded -o -";

#[test]
fn samples_of_perf_become_folded_stacks() {
    let sandbox = with_examples();
    let sample = |time: u32, leaf: &str| {
        format!(
            "my solver 2 410/412 [003] 57.{time:06}:    1000 cpu-clock:\n\t1f {leaf}+0x12 (/a b)\n\t2f main+0x1 (/a b)\n\n"
        )
    };
    sandbox.write("perf.txt", [sample(1, "dot(a;b)"), sample(2, "sum"), sample(3, "dot(a;b)")].concat());
    assert_eq!(sandbox.tracemill(TO_FOLDED, &[]).ok(), "main;dot(a:b) 2\nmain;sum 1\n");
}

#[test]
#[ignore = "needs perf and xz"]
fn real_samples_are_counted_as_perf_reports_them() {
    let sandbox = with_examples();
    let shell = |line: &str| finish(sandbox.command("sh").args(["-c", line])).ok();
    shell(
        "seq 400000 >in && perf record -o perf.data -q -N -e cpu-clock:u -F 499 --call-graph dwarf,4096 xz -T2 --block-size=1M in",
    );
    shell("perf script -i perf.data -F +pid --no-inline >perf.txt");
    let mut expected = BTreeMap::<String, u64>::new();
    for line in
        shell("perf report -i perf.data --stdio --no-children --no-inline -g none -q -F sample,dso,sym -t '|'").lines()
    {
        if let [samples, _, symbol] = line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            let name = symbol.trim_start_matches("[.] ");
            *expected.entry(if name.starts_with("0x") { "" } else { name }.into()).or_default() +=
                samples.parse::<u64>().unwrap();
        }
    }
    let mut found = BTreeMap::<String, u64>::new();
    for line in sandbox.tracemill(TO_FOLDED, &[]).ok().lines() {
        let (path, samples) = line.rsplit_once(' ').unwrap();
        let name = path.rsplit(';').next().unwrap();
        *found.entry(if name.starts_with('[') { "" } else { name }.into()).or_default() +=
            samples.parse::<u64>().unwrap();
    }
    assert!(expected.values().sum::<u64>() > 20, "{expected:?}");
    assert_eq!(found, expected);
}
