//! Builds programs and records them, or writes a recording with exact times.

use super::{Finished, Sandbox, Tables, finish, repository};
use std::process::Command;

/// Forty times the usual one. Where the kernel refuses it, `record` warns and goes on.
pub const HIGH_SAMPLE_RATE: &str = "10000";

/// The usual one, and the high one.
pub const SAMPLE_RATES: [&str; 2] = ["0", HIGH_SAMPLE_RATE];

/// Compiles a file of the repository into `program`. `line` is the compiler and its flags.
#[track_caller]
pub fn compile(sandbox: &Sandbox, line: &str, source: &str) {
    compile_as(sandbox, line, source, "program");
}

#[track_caller]
pub fn compile_as(sandbox: &Sandbox, line: &str, source: &str, output: &str) {
    sandbox.write("tracemill.h", sandbox.tracemill("header", &[]).ok());
    let (compiler, flags) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = sandbox.command(compiler);
    if compiler.ends_with("++") {
        command.args(["-x", "c++"]);
    }
    command.arg(repository(source)).args(["-I.", "-o", output, "-pthread", "-Wall", "-Wextra", "-Werror"]);
    finish(command.args(flags.split_whitespace())).ok();
}

/// `tracemill record` of a command line into `trace.bin`, with its caches in the sandbox.
pub fn record_command(sandbox: &Sandbox, line: &str) -> Command {
    record_command_with(sandbox, "", line)
}

pub fn record_command_with(sandbox: &Sandbox, options: &str, line: &str) -> Command {
    let mut command = sandbox.tracemill_command(&format!("record {options} -- {line}"), &[]);
    command.env("XDG_CACHE_HOME", sandbox.path("cache"));
    command
}

pub fn record(sandbox: &Sandbox, line: &str) -> Finished {
    finish(&mut record_command(sandbox, line))
}

pub fn record_with(sandbox: &Sandbox, options: &str, line: &str) -> Finished {
    finish(&mut record_command_with(sandbox, options, line))
}

/// A shell in which `$RECORD` records the words after it. It gives up after five minutes.
pub fn shell(sandbox: &Sandbox, sample_rate: &str, line: &str) -> Command {
    let mut command = sandbox.command("timeout");
    command.args(["-k", "5", "300", "bash", "-c", line]).env("RECORD", format!("{} record --", super::binary()));
    command.env("XDG_CACHE_HOME", sandbox.path("cache")).env("TRACEMILL_SAMPLE_RATE", sample_rate);
    command
}

/// Runs a line with `$RECORD` empty, and then recording. It must print the same, but for the notes of `record`.
#[track_caller]
pub fn as_alone(sandbox: &Sandbox, sample_rate: &str, line: &str) -> Finished {
    let alone = finish(shell(sandbox, sample_rate, line).env("RECORD", ""));
    let recorded = finish(&mut shell(sandbox, sample_rate, line));
    assert!(!alone.stdout.is_empty(), "{line}: {}", alone.stderr);
    assert_eq!((recorded.status, &recorded.stdout), (alone.status, &alone.stdout), "{line}: {}", recorded.stderr);
    let of_program = recorded.stderr.lines().filter(|line| !line.starts_with("tracemill: "));
    assert_eq!(Vec::from_iter(of_program), Vec::from_iter(alone.stderr.lines()), "{line}");
    recorded
}

/// The names in a test program's lines `CASE(name);`.
pub fn cases_of(source: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository(source)).unwrap();
    let names = text.lines().filter_map(|line| line.strip_prefix("    CASE(")?.strip_suffix(");"));
    let names = Vec::from_iter(names.map(String::from));
    assert!(!names.is_empty(), "{source} has no cases");
    names
}

/// Builds the injected library alone for aarch64, and gives its path.
pub fn library_for_aarch64() -> String {
    let tools = repository("target/rust-aarch64/bin");
    let mut cargo = Command::new(tools.join("cargo"));
    cargo.current_dir(repository("")).env("RUSTC", tools.join("rustc"));
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    cargo.args(["check", "-q", "--locked", "-p", "tracemill-recorder", "--message-format=json"]);
    let messages = finish(cargo.args(["--target=aarch64-unknown-linux-gnu", "--target-dir=target/aarch64"])).ok();
    let folder = messages.lines().find_map(|line| {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        message["out_dir"].as_str().filter(|folder| folder.contains("tracemill-recorder")).map(String::from)
    });
    folder.unwrap() + "/inject.so"
}

/// Waits for something that another process is about to bring about.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(10));
    assert!(
        (0..3000).any(|_| holds() || {
            pause();
            false
        }),
        "it did not happen within 30 s"
    );
}

#[track_caller]
pub fn all_tables(sandbox: &Sandbox) -> Tables {
    sandbox.tables("convert trace.bin --stats=all", &[])
}

/// The sum of a column over the rows whose `key` starts with `prefix`.
pub fn sum(tables: &Tables, table: &str, (key, prefix): (&str, &str), column: &str) -> u64 {
    let rows = tables.rows(table).iter().filter(|row| row[key].as_str().unwrap().starts_with(prefix));
    rows.map(|row| row[column].as_u64().unwrap()).sum()
}

/// A LiTL file of one process. Each thread's events must be added in order of time.
#[derive(Clone, Default)]
pub struct Recording(Vec<Vec<u8>>);

impl Recording {
    pub fn event(&mut self, thread: usize, time: u64, code: u32, words: &[u64], texts: &[&str]) -> &mut Self {
        let words = words.iter().flat_map(|word| word.to_le_bytes());
        let payload: Vec<u8> = words.chain(texts.iter().flat_map(|text| text.bytes().chain([0]))).collect();
        self.0.resize(self.0.len().max(thread + 1), Vec::new());
        let size = (payload.len() as u32).to_le_bytes();
        self.0[thread].extend([&time.to_le_bytes()[..], &code.to_le_bytes(), &[2], &size, &payload].concat());
        self
    }

    pub fn save(&self, sandbox: &Sandbox) {
        let mut link = [0; 22];
        (link[8], link[13]) = (13, 1);
        let (mut table, mut chunks) = (Vec::new(), Vec::new());
        for (events, tid) in self.0.iter().zip(1u64..) {
            let offset = 16 * (self.0.len() + 1) + chunks.len();
            table.extend([tid, offset as u64].map(u64::to_le_bytes).concat());
            chunks.extend(events.iter().chain(&link));
        }
        let mut headers = vec![0; 418];
        headers[..5].copy_from_slice(b"0.1.9");
        (headers[136], headers[394], headers[396], headers[401]) = (1, self.0.len() as u8, self.0.len() as u8, 1);
        headers[410..].copy_from_slice(&418u64.to_le_bytes());
        sandbox.write("trace.bin", [headers, table, vec![0; 16], chunks].concat());
    }
}
