//! What a terminal is shown, where that differs from what a file gets.

use crate::support::recording::*;
use crate::support::*;
use serde_json::Value;

const NAME: &str = "a\x1b]0;title\x07\u{7f}\u{9b}\u{202e}\u{200f}\u{2066}b";

fn with_terminal() -> Sandbox {
    let sandbox = Sandbox::new();
    compile_as(&sandbox, "cc", "tests/programs/terminal.c", "terminal");
    sandbox.write("in.tsv", format!("queue\t0\t5\t{NAME}\n"));
    sandbox
}

fn shown_by(sandbox: &Sandbox, line: &str) -> String {
    let mut command = sandbox.command(sandbox.path("terminal"));
    command.arg(format!("'{}' {line}", binary())).env("XDG_CACHE_HOME", sandbox.path("cache"));
    finish(&mut command).ok().replace("\r\n", "\n")
}

fn is_harmless(text: &str) -> bool {
    text.contains("title") && !text.contains(|c: char| NAME.contains(c) && !c.is_ascii_graphic())
}

#[test]
fn no_text_format_sends_an_escape_to_a_terminal() {
    let sandbox = with_terminal();
    let tables = ["--stats=commands", "--stats=commands --csv", "--stats=commands --json"];
    let timelines = ["paje", "csv", "cf4ocl", "chrome"].map(|format| format!("-t {format} -o -"));
    for output in tables.into_iter().chain(timelines.iter().map(String::as_str)) {
        let shown = shown_by(&sandbox, &format!("convert in.tsv {output} 2>/dev/null"));
        assert!(is_harmless(&shown), "{output}: {shown:?}");
    }
}

#[test]
fn escaped_json_is_still_json_with_the_same_names() {
    let sandbox = with_terminal();
    for output in ["--stats=commands --json", "-t chrome -o -"] {
        let line = format!("convert in.tsv {output}");
        let shown: Value = serde_json::from_str(&shown_by(&sandbox, &format!("{line} 2>/dev/null"))).unwrap();
        assert!(shown.to_string().contains(&Value::from(NAME).to_string()), "{shown}");
        assert_eq!(shown, serde_json::from_str::<Value>(&sandbox.tracemill(&line, &[]).ok()).unwrap());
    }
    assert!(is_harmless(&sandbox.tracemill("convert in.tsv --stats=commands --json", &[]).ok()));
}

#[test]
fn record_ends_with_the_file_and_its_size_only_in_a_terminal() {
    let sandbox = with_terminal();
    let shown = shown_by(&sandbox, "record -o run.bin -- echo hello");
    let size = tracemill_formats::shared::units::bytes(sandbox.path("run.bin").metadata().unwrap().len() as f64);
    assert_eq!(shown, format!("hello\ntracemill: the trace is in run.bin ({size})\n"));
    assert_eq!(shown_by(&sandbox, "record -o run.bin -- echo hello 2>log"), "hello\n");
    assert_eq!(sandbox.read("log"), "");
    assert_eq!(shown_by(&sandbox, "explain -- echo hello").matches("tracemill-echo.bin").count(), 1);
}
