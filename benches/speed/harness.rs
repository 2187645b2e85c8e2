//! Measures commands. Peak memory comes from GNU `time`.

use crate::fxt::Fxt;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub mebibytes: f64,
}

/// One case, with a temporary folder in which its commands run.
pub struct Bench {
    folder: tempfile::TempDir,
    pub missed: u32,
}

impl Bench {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), missed: 0 }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn fxt(&self, name: &str) -> Fxt<BufWriter<File>> {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        Fxt::start(BufWriter::with_capacity(1 << 16, File::create(path).unwrap()), "bench", &[])
    }

    /// The median wall time and the worst peak memory of each line. The lines take turns, so that a
    /// machine whose speed drifts slows them alike.
    pub fn in_turns<const N: usize>(&self, rounds: usize, lines: [impl AsRef<str>; N]) -> [Cost; N] {
        let rounds = Vec::from_iter((0..rounds).map(|_| lines.each_ref().map(|line| self.run(line.as_ref()))));
        std::array::from_fn(|index| {
            let mut costs = Vec::from_iter(rounds.iter().map(|round| round[index]));
            costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let fastest = costs[0].seconds;
            let seconds = costs[costs.len() / 2].seconds;
            let slowest = costs[costs.len() - 1].seconds;
            let mebibytes = costs.iter().map(|cost| cost.mebibytes).fold(0.0, f64::max);
            println!("  {seconds:8.3} s ({fastest:.2} to {slowest:.2}) {mebibytes:6.1} MiB  {}", lines[index].as_ref());
            Cost { seconds, mebibytes }
        })
    }

    pub fn once(&self, line: &str) -> Cost {
        self.in_turns(1, [line])[0]
    }

    /// Runs a shell line, in which `tracemill` is the binary under test. Files named `out*` are removed first.
    fn run(&self, line: &str) -> Cost {
        let binaries = PathBuf::from(env!("CARGO_BIN_EXE_tracemill")).parent().unwrap().to_owned();
        let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        assert!(Command::new("sh").args(["-c", "rm -rf out*"]).current_dir(&self.folder).status().unwrap().success());
        let mut command = Command::new("time");
        command.args(["-f", "%M", "sh", "-c", line]).current_dir(&self.folder).env("PATH", &search_path);
        let start = Instant::now();
        let output = command.stdout(Stdio::null()).output().expect("GNU time is needed");
        let seconds = start.elapsed().as_secs_f64();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{line}: {said}");
        Cost { seconds, mebibytes: said.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0 }
    }

    pub fn at_most(&mut self, what: &str, value: f64, target: f64) {
        self.missed += u32::from(value > target);
        println!("  {:6} {what}: {value:.3}, at most {target}", if value > target { "MISSED" } else { "ok" });
    }
}
