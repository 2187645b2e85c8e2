//! XML modules and EZTrace's templates.

use crate::support::paje::picture;
use crate::support::script::Script;
use crate::support::*;
use serde_json::json;

#[test]
fn a_module_of_format_1_uses_the_whole_language() {
    let sandbox = Sandbox::new();
    std::fs::copy(repository("tests/fixtures/xml-format-1.xml"), sandbox.path("all.xml")).unwrap();
    let word = |text: &[u8; 8]| u64::from_le_bytes(*text);
    let mut script = Script::default();
    script
        .at(0, 0x900, &[255, word(b"caf\xc3\xa9\0\0\0")])
        .at(10, 0x901, &[-3i64 as u64, 7])
        .at(20, 0x901, &[2, 8])
        .at(30, 0x901, &[50, 9]);
    script
        .on(2, 40, 0x902, &[8])
        .on(2, 41, 0x902, &[7])
        .on(2, 42, 0x902, &[9])
        .at(50, 0x901, &[])
        .at(60, 0x903, &[])
        .save(&sandbox, "in.bin");
    let (states, links) = picture(&sandbox, "in.bin -m all.xml");
    assert_eq!(states[..4], ["t0 0-10 job ff {café}", "t0 10-20 retry", "t0 20-30 small", "t0 30-60 large"]);
    assert_eq!(links, ["t0 10 > t1 41", "t0 20 > t1 40", "t0 30 > t1 42"]);
    let tables = sandbox.tables("convert in.bin -m all.xml --stats", &[]);
    tables.row("counters", json!({"counter": "In flight", "location": "process 0", "max": 3, "last": 1}));
    tables.row(
        "counters",
        json!({"counter": "size", "location": "process 0 thread 0 (for café)", "min": -3, "last": 50}),
    );
    tables.row("states", json!({"state": "retry", "class": "wait"}));
    assert_eq!(tables.anomalies(), [("short_event", 1)]);
}

#[test]
fn a_module_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    for (name, sample, plain) in [("solver.xml", "solver.bin", "Solver"), ("kitchen.tpl", "kitchen.bin", "cooking")] {
        let text = std::fs::read_to_string(repository("modules/examples").join(name)).unwrap().replace(plain, "Déjà");
        let convert = |content: Vec<u8>| {
            sandbox.tracemill("convert -o - -m", &[&sandbox.write(name, content), &repository("samples").join(sample)])
        };
        let expected = convert(text.clone().into()).ok();
        assert!(expected.contains("Déjà"));
        let windows = format!("\u{feff}{}", text.replace('\n', " \r\n\r\n"));
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(convert(windows.encode_utf16().flat_map(order).collect()).ok(), expected);
        }
        assert_eq!(convert(windows.into()).ok(), expected);
        convert(text.chars().map(|c| c as u8).collect()).fails(1, &[name, "UTF-8"]);
    }
}

#[test]
fn a_mistake_is_shown_with_its_line_and_column() {
    let sandbox = Sandbox::new();
    let deep = format!("<event code='1' params='a:u8'>{}", "<if param='a' equals='1'>".repeat(40));
    for (body, place, cause) in [
        ("<event code='0x9'><push state='nope'/></event>", "2:25", "nope"),
        ("<event code='nine'/>", "2:8", "nine"),
        ("<event code='9' params='a:int'/>", "2:17", "int"),
        ("<event code='9' parms='a:i8'/>", "2:17", "parms"),
        ("<event code='9'><instant name='é{b}'/></event>", "2:26", "\"b\""),
        ("<event code='9'/><event code='0x9'/>", "2:25", "already"),
        ("<state id='é' color='red'/>", "2:15", "#rrggbb"),
        ("<event code='9'><else/></event>", "2:17", "<if>"),
        ("<event code='9'></evnt>", "2:17", "evnt"),
        ("<state id='&secret;'/>", "2:8", "secret"),
        (&deep, "2:781", "32 levels"),
    ] {
        sandbox.write("bad.xml", format!("<module name='m' format='1'>\n{body}\n</module>"));
        sandbox.tracemill("modules check bad.xml", &[]).fails(1, &[&format!("bad.xml:{place}:"), cause]);
    }
    sandbox.write("bad.xml", "<!DOCTYPE m [<!ENTITY x SYSTEM 'bad.tpl'>]><module name='&x;' format='1'/>");
    sandbox.tracemill("modules check bad.xml", &[]).fails(1, &["bad.xml:1:1", "DOCTYPE"]);
    sandbox.write("bad.xml", vec![b' '; 5 << 20]);
    sandbox.tracemill("modules check bad.xml", &[]).fails(1, &["bad.xml", "4 MiB"]);
    for (body, place, cause) in [
        ("ID zz", "3:4", "hexadecimal"),
        ("DESCRIPTION none\nint f(int a)", "3:1", "keyword"),
        ("int f(int a)\nBEGIN\n  PUSH_STATE(x)\nEND", "5:13", "quotes"),
        ("int f(int a)\nBEGIN\n  SET_VAR(\"v\", a)\nEND", "5:16", "number"),
        ("int f(int a)\nBEGIN\nCALL_FUNC\nCALL_FUNC\nEND", "6:1", "twice"),
        ("int f(int a)\nBEGIN\n EVENT(\"e\")", "6:1", "END"),
    ] {
        sandbox.write("bad.tpl", format!("BEGIN_MODULE\nNAME m\n{body}\nEND_MODULE\n"));
        sandbox.tracemill("modules check bad.tpl", &[]).fails(1, &[&format!("bad.tpl:{place}:"), cause]);
    }
}

/// One thread with these packed events, a nanosecond apart.
fn litl(events: &[(u32, Vec<u8>)]) -> Vec<u8> {
    let padded = |text: &str, length: usize| [text.as_bytes(), &vec![0; length - text.len()]].concat();
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let mut file = [
        padded("0.1.9", 8),
        padded("Linux node", 128),
        vec![1, 0],
        padded("p", 256),
        vec![1, 0, 1, 0, 0, 0, 1, 0],
        words(&[0, 418, 7, 32, 0, 0]),
    ]
    .concat();
    for (time, (code, payload)) in (1..).zip(events) {
        file.extend(
            [&words(&[time])[..], &code.to_le_bytes(), &[2], &(payload.len() as u32).to_le_bytes(), payload].concat(),
        );
    }
    [file, words(&[0]), vec![13, 0, 0, 0, 0, 1], words(&[0])].concat()
}

#[test]
fn packed_parameters_take_their_own_sizes() {
    let sandbox = Sandbox::new();
    let payload =
        [&(-2i16).to_le_bytes()[..], &1.5f64.to_le_bytes(), &[200], &0.25f32.to_le_bytes(), b"end\0"].concat();
    sandbox.write("in.bin", litl(&[(0x88_0001, payload), (0x88_0002, vec![]), (0x88_0003, vec![])]));
    let template = "BEGIN_MODULE\nNAME m\nID 8\nBEGIN_INCLUDE\n#include <x.h>\nint g(void);\nEND_INCLUDE\n# note\nvoid f(short a,\n  const double b, uint8_t c, float d);\nBEGIN\nEVENT(\"e\")\nEND\nvoid\nh(void)\nEND_MODULE\n";
    sandbox.write("m.tpl", template);
    let timeline = sandbox.tracemill("convert in.bin -m m.tpl --strict -o -", &[]).ok();
    assert!(
        ["a=-2", "b=1.5", "c=200", "d=0.25", "Doing function h"].iter().all(|part| timeline.contains(part)),
        "{timeline}"
    );
    sandbox.write("m.xml", r#"<module name="m" format="1"><event code="0x880001" params="a:i16 b:f64 c:u8 d:f32 e:string"><instant name="{a} {b} {c} {d} {e}"/></event></module>"#);
    assert!(sandbox.tracemill("convert in.bin -m m.xml -o -", &[]).ok().contains("-2 1.5 200 0.25 end"));
}

#[test]
#[ignore = "needs ../shared"]
fn the_solver_module_counts_the_steps_that_litl_print_shows() {
    for case in ["many-threads", "late-threads", "merged", "layout-0.2", "version-0.1.7"] {
        let printed = std::fs::read_to_string(corpus("litl").join(case).join("expected.txt")).unwrap();
        let times = |code: &str| {
            Vec::from_iter(
                printed
                    .lines()
                    .filter(|line| line.contains(code))
                    .map(|line| line.split(' ').next().unwrap().parse::<u64>().unwrap()),
            )
        };
        let begins = times("Packed   101");
        let ends = times("Packed   102");
        let paths = [repository("modules/examples/solver.xml"), corpus("litl").join(case).join("trace.bin")];
        let tables = Sandbox::new().tables("convert --stats -m", &[&paths[0], &paths[1]]);
        tables.row("states", json!({"state": "Solver step", "count": begins.len(), "total_ns": ends.iter().sum::<u64>() - begins.iter().sum::<u64>()}));
    }
}
