//! The verdict, `causes`, `waits`, `blame` and `efficiency` hold the same waiting, whatever the run.

use crate::support::law::lawful;
use crate::support::script::save_run;
use crate::support::*;
use std::path::PathBuf;

#[test]
fn the_law_holds_for_the_samples() {
    let sandbox = Sandbox::new();
    let mut samples = entries(&repository("samples"));
    samples.retain(|path| path.extension().is_some_and(|extension| extension == "bin"));
    samples.push(repository("tests/fixtures/recording-1/hybrid.bin"));
    assert!(samples.len() > 3);
    for sample in samples {
        lawful(&sandbox, "", &[&sample]);
    }
}

#[test]
fn the_law_holds_for_random_mpi_runs_whole_or_damaged() {
    for seed in 0..24 {
        let mut ranks = random_run::sound(seed, 3 + seed % 5, 30);
        if seed >= 8 {
            random_run::damage(seed, &mut ranks);
        }
        let sandbox = Sandbox::new();
        save_run(&sandbox, &ranks);
        lawful(&sandbox, "run", &[]);
        lawful(&sandbox, "run --begin 100us --end 500us", &[]);
    }
}

/// What to give `explain` for a case of the corpus: its folder, or each trace in it if they are not of one run.
fn inputs_of(sandbox: &Sandbox, case: PathBuf) -> Vec<PathBuf> {
    let packed = case.join("report.sqlite.xz");
    if packed.exists() {
        let unpacked = sandbox.command("xz").arg("-dc").arg(packed).output().unwrap().stdout;
        return vec![sandbox.write("report.sqlite", unpacked)];
    }
    let opens = |path: &PathBuf| sandbox.tracemill("convert --stats=run", &[path]).status == Some(0);
    if opens(&case) { vec![case] } else { entries(&case).into_iter().filter(opens).collect() }
}

#[test]
#[ignore = "needs ../shared and xz"]
fn the_law_holds_for_the_whole_corpus() {
    let sandbox = Sandbox::new();
    for family in ["chrome", "eztrace", "litl", "nsight", "opencl", "otf2", "paje", "pipeline", "starpu"] {
        let mut runs = 0;
        for case in entries(&corpus(family)).into_iter().filter(|case| case.is_dir()) {
            for input in inputs_of(&sandbox, case) {
                lawful(&sandbox, "", &[&input]);
                runs += 1;
            }
        }
        assert!(runs > 0, "nothing in {family} was read");
    }
}
