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
pub mod random_run;
pub mod readers;
pub mod recording;
pub mod script;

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
