//! Native plugins, in C and in Rust, and how modules are found.

use crate::support::script::Script;
use crate::support::*;
use serde_json::json;
use std::path::Path;

/// Compiles C source against the header, into `lib{name}.so`.
pub fn compile(sandbox: &Sandbox, name: &str, source: &Path, flags: &[&str]) {
    let mut command = sandbox.command("cc");
    command.args([
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Wpedantic",
        "-Werror",
        "-shared",
        "-fPIC",
        "-o",
        &format!("lib{name}.so"),
    ]);
    finish(command.args(flags).arg("-I").arg(repository("sdk/include")).arg(source)).ok();
}

pub fn build_rust(sandbox: &Sandbox, source: Option<&str>) {
    source.into_iter().for_each(|source| drop(sandbox.write("plugin/src/lib.rs", source)));
    let mut cargo = sandbox.command(env!("CARGO"));
    let built =
        finish(cargo.args(["build", "--offline", "--manifest-path", "plugin/Cargo.toml", "--target-dir", "built"]));
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);
    built.ok();
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository("modules/examples").join(name)).unwrap()
}

#[test]
fn every_language_gives_the_same_timeline() {
    let sandbox = Sandbox::new();
    let convert = |sample: &str, arguments: &str| {
        sandbox.tracemill(&format!("convert -o - {arguments}"), &[&repository("samples").join(sample)]).ok()
    };
    for (name, language) in [("in-xml", "xml"), ("in_c", "c"), ("plugin", "rust")] {
        sandbox.tracemill(&format!("modules new {name} --lang {language}"), &[]).ok();
    }
    sandbox.tracemill("modules new plugin", &[]).fails(1, &["plugin", "exists"]);
    finish(sandbox.command("cc").args(["-shared", "-fPIC", "-o", "in_c/libin_c.so", "in_c/in_c.c"])).ok();
    build_rust(&sandbox, None);
    let steps = convert("solver.bin", "-m in-xml/in-xml.xml");
    assert!(steps.contains("Step number"));
    assert_eq!(convert("solver.bin", "-m in_c/libin_c.so"), steps);
    assert_eq!(convert("solver.bin", "-m built/debug/libplugin.so"), steps);

    ["kitchen.tpl", "kitchen.xml"].into_iter().for_each(|name| drop(sandbox.write(name, example(name))));
    compile(&sandbox, "kitchen", &repository("modules/examples/kitchen.c"), &[]);
    build_rust(&sandbox, Some(&format!("#![forbid(unsafe_code)]\n{}", example("kitchen.rs"))));
    let kitchen = convert("kitchen.bin", "--strict -m kitchen.tpl");
    assert!(["id=0 table=16", "id=1 table=17", "id=2 table=18"].iter().all(|order| kitchen.contains(order)));
    for module in ["kitchen.xml", "libkitchen.so", "built/debug/libplugin.so"] {
        assert_eq!(convert("kitchen.bin", &format!("--strict -m {module}")), kitchen, "{module}");
    }

    build_rust(
        &sandbox,
        Some(
            &example("starpu.rs")
                .replace("../src/starpu/mod.rs", &repository("modules/src/starpu/mod.rs").to_string_lossy()),
        ),
    );
    assert_eq!(
        convert("starpu.bin", "--disable starpu -m built/debug/libplugin.so"),
        convert("starpu.bin", "--strict")
    );

    build_rust(
        &sandbox,
        Some(&example("kitchen.rs").replace("timeline.push(at, self.cooking)", "panic!(\"burnt {:?}\", self.cooking)")),
    );
    let finished = sandbox.tracemill("convert -m built/debug/libplugin.so", &[&repository("samples/kitchen.bin")]);
    assert_eq!(finished.stderr.lines().count(), 1);
    finished.fails(1, &["kitchen.bin, byte", "module kitchen", "burnt"]);
    assert!(!sandbox.path("out.trace").exists());
}

pub fn with_tour(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "tour", &repository("tests/fixtures/plugin-abi-1/tour.c"), flags);
    for rank in 0..2 {
        let mut script = Script::default();
        script
            .at(0, 0x700, &[rank])
            .at(100 + 50 * rank, 0x701, &[])
            .at(200, 0x702, &[])
            .on(2, 210, 0x703, &[])
            .at(300, 0x703, &[])
            .at(400, 0x703, &[]);
        script.save(&sandbox, &format!("run/{}.bin", 1 - rank));
    }
    sandbox
}

/// The fixture has the header of its own release beside it, which the compiler prefers.
#[test]
fn a_plugin_of_the_first_release_can_say_everything() {
    let tables = with_tour(&[]).tables("convert run -m libtour.so --stats", &[]);
    tables.row("messages", json!({"from": 1, "to": 0, "bytes": 640}));
    tables.row("states", json!({"state": "exchange", "class": "wait", "total_ns": 150, "source": "tour.c:7"}));
    tables.row("spans", json!({"span": "epoch", "count": 2, "total_ns": 800}));
    tables.row("commands", json!({"command": "kernel", "count": 2, "total_ns": 60, "queued_ns": 20}));
    tables.row("counters", json!({"location": "rank 1", "last": 3, "unit": "ticks"}));
    tables.row("counters", json!({"location": "rank 0 thread 0 (conductor)", "last": 2}));
    tables.row("tour", json!({"process": 1, "ticks": 3, "where": ["a", "b"]}));
    assert_eq!(tables.anomalies(), [("tour_stop", 2)]);
}

#[test]
fn a_plugin_that_passes_a_bad_id_gets_an_error() {
    for (mistake, word) in [
        ("host->push(host, at, 99999, NULL, 0)", "state id"),
        ("at.location = 1u << 31; host->pop(host, at)", "location id"),
        ("host->set(host, at, 777, 1)", "counter id"),
        ("host->instant(host, at, 77777, NULL, 0)", "name id"),
        ("host->span_end(host, 0, 12345678)", "span id"),
        ("host->release(host, 4242)", "hold id"),
        ("fact.kind = TRACEMILL_SEND; fact.communicator = 55; host->fact(host, at, &fact)", "communicator id"),
        ("fact.kind = TRACEMILL_IDLE; fact.target = 999; host->fact(host, at, &fact)", "location id"),
        ("fact.kind = 9999; host->fact(host, at, &fact)", "9999"),
        ("host->fact(host, at, NULL)", "null"),
    ] {
        let sandbox = with_tour(&[&format!("-DMISTAKE={mistake}")]);
        sandbox.tracemill("convert run -m libtour.so", &[]).fails(1, &["module tour", "libtour.so", word]);
        assert_eq!(sandbox.listing(), ["libtour.so", "run"]);
    }
}

#[test]
fn an_unfit_module_is_refused_before_any_output() {
    let sandbox = with_tour(&["-DMAJOR=2"]);
    sandbox.tracemill("convert run -m libtour.so", &[]).fails(1, &["libtour.so", "major version 2"]);
    compile(&sandbox, "other", &sandbox.write("other.c", "int other;"), &[]);
    sandbox.tracemill("convert run -m libother.so", &[]).fails(1, &["libother.so", "tracemill_module_entry"]);
    compile(
        &sandbox,
        "old",
        &sandbox.write(
            "old.c",
            "void eztrace_convert_register_module(void);\nvoid init(void) { eztrace_convert_register_module(); }",
        ),
        &[],
    );
    sandbox.tracemill("modules check libold.so", &[]).fails(1, &["libold.so", "EZTrace"]);
    sandbox.tracemill("convert run -m absent.xml", &[]).fails(1, &["absent.xml", "No such file"]);
    sandbox.write("mine.xml", r#"<module name="mine" format="1"><event code="0x10005"/></module>"#);
    sandbox.tracemill("convert run -m mine.xml", &[]).fails(1, &["openmp", "mine.xml", "0x10005"]);
    assert!(!sandbox.path("out.trace").exists());
    sandbox.tracemill("convert run -m mine.xml --disable openmp", &[]).ok();
}

#[test]
fn modules_are_only_loaded_from_where_the_user_says() {
    let sandbox = Sandbox::new();
    sandbox.write("kitchen.tpl", example("kitchen.tpl"));
    sandbox.write("shelf/kitchen.tpl", example("kitchen.tpl"));
    sandbox.write("shelf/solver.xml", example("solver.xml"));
    let listed = |variable: &str, value: &str| {
        let list = finish(sandbox.tracemill_command("modules list", &[]).env(variable, value)).ok();
        (
            list.contains("orders going through a kitchen (shelf/kitchen.tpl)")
                && list.contains("LiTL: 0xc20001-0xc2000a"),
            list.contains("solver"),
            list.contains("kitchen"),
        )
    };
    assert_eq!(listed("TRACEMILL_MODULE_PATH", ":"), (false, false, false));
    assert_eq!(listed("TRACEMILL_MODULE_PATH", "shelf::shelf"), (true, true, true));
    assert_eq!(listed("EZTRACE_LIBRARY_PATH", "shelf"), (true, false, true));

    let sample = repository("samples/openmp.bin");
    for (list, has_regions) in [("omp mpi", true), ("pthread", false)] {
        let finished = finish(sandbox.tracemill_command("convert --stats", &[&sample]).env("EZTRACE_TRACE", list));
        assert!(finished.stderr.contains("EZTRACE_TRACE"));
        assert_eq!(finished.ok().contains("OpenMP region"), has_regions);
    }
}

#[test]
#[ignore = "needs make, a C++ compiler and xmllint"]
fn the_scaffolds_suit_their_usual_tools() {
    let sandbox = Sandbox::new();
    sandbox.tracemill("modules new mine --lang c", &[]).ok();
    finish(sandbox.command("make").args(["-C", "mine"])).ok();
    assert!(sandbox.tracemill("modules check mine/libmine.so", &[]).ok().contains("0x101-0x102"));
    finish(sandbox.command("c++").args([
        "-x",
        "c++",
        "-std=c++11",
        "-Wall",
        "-Wpedantic",
        "-Werror",
        "-fsyntax-only",
        "mine/tracemill_module.h",
    ]))
    .ok();
    sandbox.tracemill("modules new text", &[]).ok();
    let examples = [
        "modules/examples/solver.xml",
        "modules/examples/kitchen.xml",
        "tests/fixtures/xml-format-1.xml",
        "tests/programs/facts.xml",
    ]
    .map(repository);
    finish(sandbox.command("xmllint").args(["--noout", "--schema", "text/module.xsd", "text/text.xml"]).args(examples))
        .ok();
}
