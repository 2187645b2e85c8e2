//! Running the command, and reading what it gives.

pub mod browser;
pub mod codes;
pub mod fxt;
pub mod gpu_simulator;
pub mod kineto;
pub mod law;
pub mod mpi;
pub mod otf2;
pub mod paje;
pub mod paraver;
pub mod protobuf;
pub mod random_run;
pub mod readers;
pub mod recording;
pub mod rocpd;
pub mod script;
pub mod xplane;

use serde_json::Value;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    /// Requires this status, and one line of error that has all these words.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        let errors: Vec<_> = self.stderr.lines().filter(|line| line.contains("error:")).collect();
        assert!(errors.len() == 1 && words.iter().all(|word| errors[0].contains(word)), "{}", self.stderr);
    }
}

#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { status: output.status.code(), stdout, stderr }
}

/// A temporary folder in which commands run.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(name)).unwrap()).into_owned()
    }

    /// The names in the folder, sorted.
    pub fn listing(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path());
        for variable in ["TRACEMILL_MODULE_PATH", "EZTRACE_LIBRARY_PATH", "EZTRACE_TRACE"] {
            command.env_remove(variable);
        }
        command
    }

    /// `tracemill` with the words of `line`, and then the paths.
    pub fn tracemill_command(&self, line: &str, paths: &[&Path]) -> Command {
        let mut command = self.command(binary());
        command.args(line.split_whitespace()).args(paths);
        command
    }

    pub fn tracemill(&self, line: &str, paths: &[&Path]) -> Finished {
        finish(&mut self.tracemill_command(line, paths))
    }

    /// The rows that a command line gives as CSV, each with its cells by column.
    #[track_caller]
    pub fn csv_rows(&self, line: &str, paths: &[&Path]) -> Vec<HashMap<String, String>> {
        let text = self.tracemill(&format!("{line} -t csv -o -"), paths).ok();
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// The tables that a command line prints, once `--json` is added.
    #[track_caller]
    pub fn tables(&self, line: &str, paths: &[&Path]) -> Tables {
        let report: Value =
            serde_json::from_str(&finish(self.tracemill_command(line, paths).arg("--json")).ok()).unwrap();
        assert_eq!(report["format"], 1);
        Tables(report["tables"].clone())
    }
}

#[derive(Debug, PartialEq)]
pub struct Tables(pub Value);

impl Tables {
    #[track_caller]
    pub fn rows(&self, table: &str) -> &[Value] {
        self.0[table].as_array().unwrap_or_else(|| panic!("no table {table}"))
    }

    /// The one row that has these cells.
    #[track_caller]
    pub fn row(&self, table: &str, cells: Value) -> &Value {
        let fits = |row: &&Value| cells.as_object().unwrap().iter().all(|(column, value)| row[column] == *value);
        let found: Vec<_> = self.rows(table).iter().filter(fits).collect();
        assert_eq!(found.len(), 1, "rows of {table} with {cells}, among {:#}", self.0[table]);
        found[0]
    }

    /// Each kind of anomaly with its count, by name.
    pub fn anomalies(&self) -> Vec<(&str, u64)> {
        let rows = self.rows("anomalies").iter();
        let mut found: Vec<_> =
            rows.map(|row| (row["kind"].as_str().unwrap(), row["count"].as_u64().unwrap())).collect();
        found.sort();
        found
    }
}

/// The command under test: this build's, or the optimised one that `TRACEMILL_BINARY` names.
pub fn binary() -> &'static str {
    static OTHER: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("TRACEMILL_BINARY").ok());
    OTHER.as_deref().unwrap_or(env!("CARGO_BIN_EXE_tracemill"))
}

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file or folder of the reference corpus, which lies beside the repository.
#[track_caller]
pub fn corpus(path: &str) -> PathBuf {
    let path = repository("../shared/corpus").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// What is in a folder, sorted.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

/// Each case of a folder of the corpus, with what an independent script found in it.
pub fn corpus_cases(folder: &str) -> Vec<(PathBuf, Value)> {
    let cases = entries(&corpus(folder)).into_iter().filter(|case| case.is_dir());
    let expected_of =
        |case: &Path| serde_json::from_slice(&std::fs::read(case.join("expected.json")).unwrap()).unwrap();
    cases.map(|case| (case.clone(), expected_of(&case))).collect()
}

impl Sandbox {
    /// Requires the processes, threads, states and devices of a case's `expected.json`, and gives all its tables.
    #[track_caller]
    pub fn agreeing_tables(&self, case: &Path, expected: &Value) -> Tables {
        let tables = self.tables("convert --stats=all", &[case]);
        tables.row("run", serde_json::json!({"processes": expected["processes"], "threads": expected["threads"]}));
        // Its totals count a call within a call of the same name again, which the table of states does not.
        let states = self.csv_rows("convert", &[case]);
        for (name, figures) in expected["states"].as_object().unwrap() {
            let own = states.iter().filter(|row| row["kind"] == "state" && row["name"] == *name);
            let lengths = Vec::from_iter(own.map(|row| row["duration_ns"].parse::<u64>().unwrap()));
            let found = serde_json::json!({"count": lengths.len(), "total_ns": lengths.iter().sum::<u64>()});
            assert_eq!(found, *figures, "{name}");
        }
        let devices = expected["devices"].as_array().map_or(&[][..], Vec::as_slice);
        assert_eq!(tables.rows("device_balance").len(), devices.len());
        for device in devices {
            let name = match device["device"].as_str() {
                Some(plane) => plane.trim_start_matches("/device:").replace(':', " "),
                None => format!("GPU {}", device["device"]),
            };
            let mut cells = serde_json::json!({ "device": name });
            ["commands", "busy_ns", "span_ns"].into_iter().for_each(|column| cells[column] = device[column].clone());
            let balance = tables.row("device_balance", cells);
            assert_eq!(
                tables.rows("queue_balance").iter().filter(|row| row["device"] == name).count() as u64,
                device["queues"]
            );
            // Only a command with no launch leaves a gap unexplained.
            if let Some(without_launch) = device["without_launch"].as_u64() {
                assert_eq!(balance["unknown_ns"] == 0, without_launch == 0, "{balance}");
            }
        }
        tables
    }
}
