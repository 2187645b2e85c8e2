//! `--distributed`, under real MPI libraries.

use crate::shards::contents;
use crate::support::mpi::Mpi;
use crate::support::script::save_run;
use crate::support::*;

fn job(mpi: Mpi, sandbox: &Sandbox, line: &str) -> Finished {
    finish(mpi.shell(sandbox, line).env("TRACEMILL", env!("CARGO_BIN_EXE_tracemill")))
}

fn distributed(mpi: Mpi, sandbox: &Sandbox, ranks: u32, line: &str) -> Finished {
    job(mpi, sandbox, &format!("$MPIRUN -n {ranks} $TRACEMILL {line} --distributed"))
}

fn with_run(steps: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut ranks = random_run::sound(3, 5, steps);
    random_run::damage(0, &mut ranks);
    save_run(&sandbox, &ranks);
    std::fs::create_dir(sandbox.path("cache")).unwrap();
    sandbox
}

fn check_results(mpi: Mpi) {
    // Long enough for the ranks to need each other's temporary files.
    let sandbox = with_run(4000);
    for (ranks, output) in [(2, "out.otf2"), (3, "out.pftrace"), (6, "out.parquet"), (2, "out.trace")] {
        let line = format!("convert run -o {output} --stats --json");
        let alone = sandbox.tracemill(&line, &[]);
        let written = contents(&sandbox, output);
        let listing = sandbox.listing();
        let together = distributed(mpi, &sandbox, ranks, &line);
        assert_eq!(together.stderr, alone.stderr, "{output}");
        assert!(together.ok() == alone.ok() && contents(&sandbox, output) == written, "{output}");
        assert_eq!(sandbox.listing(), listing);
    }
    for line in ["explain run", "convert run --stats=all --json", "convert run --stats --ranks 1-2 --begin 1ms"] {
        assert_eq!(distributed(mpi, &sandbox, 3, line).ok(), sandbox.tracemill(line, &[]).ok(), "{line}");
    }
    let one_file = distributed(mpi, &sandbox, 2, "convert run/0.bin --stats=run");
    assert!(one_file.stderr.contains("rank 0 converts this run alone"), "{}", one_file.stderr);
    assert_eq!(one_file.ok(), sandbox.tracemill("convert run/0.bin --stats=run", &[]).ok());
}

fn check_failures(mpi: Mpi) {
    let sandbox = with_run(20);
    sandbox.write("out.pftrace", "older");
    let convert = "$TRACEMILL convert run -o out.pftrace --distributed";
    let with_rank_1 =
        |shell: &str| job(mpi, &sandbox, &format!("$MPIRUN -n 1 {convert} : -n 1 sh -c '{shell}' : -n 1 {convert}"));
    with_rank_1(&format!("cd run; {convert}")).fails(1, &["run", "rank 1 of this job"]);
    with_rank_1(&format!("{convert} -m missing.xml")).fails(1, &["missing.xml", "rank 1 of this job"]);
    // Without MPI the rank cannot tell the others. The launcher ends them, and chooses the status.
    let killed = with_rank_1(&format!("TRACEMILL_LIBMPI=/nowhere/libmpi.so {convert}"));
    let status = killed.status.filter(|&status| status != 0).expect("the job should fail");
    killed.fails(status, &["/nowhere/libmpi.so"]);
    distributed(mpi, &sandbox, 3, "convert run -o out.pftrace --strict").fails(1, &["--strict"]);
    distributed(mpi, &sandbox, 3, "convert run -o nowhere/out.pftrace").fails(1, &["nowhere/out.pftrace"]);
    assert_eq!(sandbox.read("out.pftrace"), "older");
    assert_eq!(sandbox.listing(), ["cache", "out.pftrace", "run"]);
}

#[test]
#[ignore = "needs Open MPI"]
fn open_mpi_gives_what_one_machine_gives() {
    check_results(Mpi::Open);
}

#[test]
#[ignore = "needs MPICH"]
fn mpich_gives_what_one_machine_gives() {
    check_results(Mpi::Mpich);
}

#[test]
#[ignore = "needs Open MPI"]
fn a_rank_that_fails_under_open_mpi_ends_the_job_with_one_message() {
    check_failures(Mpi::Open);
}

#[test]
#[ignore = "needs MPICH"]
fn a_rank_that_fails_under_mpich_ends_the_job_with_one_message() {
    check_failures(Mpi::Mpich);
}

#[test]
fn a_missing_library_is_named() {
    let sandbox = Sandbox::new();
    let mut convert = sandbox.tracemill_command("convert run --distributed", &[]);
    finish(convert.env("TRACEMILL_LIBMPI", "/nowhere/libmpi.so")).fails(1, &["TRACEMILL_LIBMPI", "/nowhere/libmpi.so"]);
}
