//! Measures commands. Peak memory comes from GNU `time`.

use crate::fxt::Fxt;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

const RUNS: usize = 3;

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

    /// The best wall time and the worst peak memory of a few runs of a shell line, in which
    /// `tracemill` is the binary under test. Files named `out*` are removed before each run.
    pub fn measure(&self, line: &str) -> Cost {
        self.measure_times(line, RUNS)
    }

    pub fn measure_times(&self, line: &str, runs: usize) -> Cost {
        let binaries = PathBuf::from(env!("CARGO_BIN_EXE_tracemill")).parent().unwrap().to_owned();
        let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut cost = Cost { seconds: f64::MAX, mebibytes: 0.0 };
        for _ in 0..runs {
            assert!(
                Command::new("sh").args(["-c", "rm -rf out*"]).current_dir(&self.folder).status().unwrap().success()
            );
            let mut command = Command::new("time");
            command.args(["-f", "%M", "sh", "-c", line]).current_dir(&self.folder).env("PATH", &search_path);
            let start = Instant::now();
            let output = command.stdout(Stdio::null()).output().expect("GNU time is needed");
            cost.seconds = cost.seconds.min(start.elapsed().as_secs_f64());
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success(), "{line}: {said}");
            cost.mebibytes = cost.mebibytes.max(said.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0);
        }
        println!("  {:8.3} s {:6.1} MiB  {line}", cost.seconds, cost.mebibytes);
        cost
    }

    pub fn at_most(&mut self, what: &str, value: f64, target: f64) {
        self.missed += u32::from(value > target);
        println!("  {:6} {what}: {value:.3}, at most {target}", if value > target { "MISSED" } else { "ok" });
    }
}
