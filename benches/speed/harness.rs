//! Measures commands. Peak memory comes from GNU `time`.

use crate::fxt::Fxt;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared");

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// Of all its threads and children, in the kernel too.
    pub cpu_seconds: f64,
    pub mebibytes: f64,
}

/// This build's, or the one in `TRACEMILL_BINARY`.
pub fn binary() -> PathBuf {
    std::env::var_os("TRACEMILL_BINARY").map_or(env!("CARGO_BIN_EXE_tracemill").into(), PathBuf::from)
}

/// `ONLY=rust,make` narrows the scoreboard to those of its programs.
pub fn is_chosen(name: &str) -> bool {
    std::env::var("ONLY").map_or(true, |names| names.split(',').any(|chosen| chosen == name))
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

    /// The median times and the worst peak memory of each line. The lines take turns, so that a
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
            costs.sort_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds));
            Cost { seconds, cpu_seconds: costs[costs.len() / 2].cpu_seconds, mebibytes }
        })
    }

    pub fn once(&self, line: &str) -> Cost {
        self.in_turns(1, [line])[0]
    }

    /// What a shell line prints.
    pub fn output(&self, line: &str) -> String {
        let output = self.command("sh").args(["-c", line]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// It runs in the case's folder, where `tracemill` is the [`binary`].
    fn command(&self, program: &str) -> Command {
        let binaries = binary().parent().unwrap().to_owned();
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command
    }

    /// Runs a shell line. Files named `out*` are removed first.
    fn run(&self, line: &str) -> Cost {
        self.output("rm -rf out*");
        let mut command = self.command("time");
        command.args(["-f", "%U %S %M", "sh", "-c", line]);
        let start = Instant::now();
        let output = command.stdout(Stdio::null()).output().expect("GNU time is needed");
        let seconds = start.elapsed().as_secs_f64();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{line}: {said}");
        let figures = Vec::from_iter(said.lines().last().unwrap().split(' ').map(|word| word.parse::<f64>().unwrap()));
        Cost { seconds, cpu_seconds: figures[0] + figures[1], mebibytes: figures[2] / 1024.0 }
    }

    pub fn at_most(&mut self, what: &str, value: f64, target: f64) {
        // A share of no runs at all is not a number, and meets no target.
        let is_met = value <= target;
        self.missed += u32::from(!is_met);
        println!("  {:6} {what}: {value:.3}, at most {target}", if is_met { "ok" } else { "MISSED" });
    }
}
