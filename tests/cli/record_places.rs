//! Where a recording goes, under which name, and what becomes of the file that was there.

use crate::support::recording::*;
use crate::support::*;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

fn naps() -> Sandbox {
    let sandbox = Sandbox::new();
    compile(&sandbox, "cc -g", "tests/programs/naps.c");
    sandbox
}

fn run(sandbox: &Sandbox, line: &str) -> Finished {
    finish(shell(sandbox, "0", line).env("TRACEMILL", binary()))
}

fn naps_in(sandbox: &Sandbox, trace: &str) -> u64 {
    sum(&sandbox.tables(&format!("convert {trace} --stats=states"), &[]), "states", ("state", "usleep"), "count")
}

fn has_hidden_files(sandbox: &Sandbox) -> bool {
    sandbox.listing().iter().any(|name| name.starts_with('.'))
}

#[test]
fn a_recording_that_was_not_named_keeps_the_one_before_it() {
    let sandbox = naps();
    for (command, name) in [("explain", "tracemill-program.bin"), ("record", "trace.bin")] {
        run(&sandbox, &format!("$TRACEMILL {command} -- ./program 3 && $TRACEMILL {command} -- ./program 5")).ok();
        assert_eq!([naps_in(&sandbox, name), naps_in(&sandbox, &format!("{name}.replaced"))], [5, 3]);
    }
}

#[test]
fn a_replaced_recording_keeps_its_mode() {
    let sandbox = naps();
    run(
        &sandbox,
        "for naps in 3 5; do $TRACEMILL record -o t.bin -- ./program $naps; [ $naps = 5 ] || chmod 600 t.bin; done",
    )
    .ok();
    assert_eq!(std::fs::metadata(sandbox.path("t.bin")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((naps_in(&sandbox, "t.bin"), sandbox.path("t.bin.replaced").exists()), (5, false));
}

#[test]
fn the_next_run_clears_the_folder_of_one_that_was_killed_whole() {
    let sandbox = naps();
    // The program's siblings are the signal probe and the process that would finish the trace.
    sandbox.write("kill.sh", "kill -KILL $(tr ' ' '\\n' < /proc/$PPID/task/$PPID/children | grep -vx $$) $PPID");
    for next in ["record -- ./program 1", "record -o other.bin -- ./program 1", "convert other.bin -o out.trace"] {
        assert_ne!(run(&sandbox, "$RECORD sh kill.sh").status, Some(0));
        assert!(has_hidden_files(&sandbox));
        eventually(|| {
            run(&sandbox, &format!("$TRACEMILL {next}")).ok();
            !has_hidden_files(&sandbox)
        });
    }
}

/// NFS cannot remove an open file, and so not the folder that holds it.
#[test]
fn record_keeps_no_file_of_its_folder_open() {
    let sandbox = Sandbox::new();
    sandbox.write("look.sh", "for id in $PPID $(cat /proc/$PPID/task/$PPID/children); do ls -l /proc/$id/fd; done");
    let open = record(&sandbox, "sh look.sh").ok();
    let in_folder = |line: &&str| line.split_once("/.tracemill-").is_some_and(|(_, rest)| rest.contains('/'));
    assert!(open.contains("/.tracemill-") && !open.lines().any(|line| in_folder(&line)), "{open}");
}

#[test]
fn a_file_system_that_cannot_map_files_still_gets_the_recording() {
    let sandbox = naps();
    let refuses = "#define _GNU_SOURCE
        #include <errno.h>
        #include <stdio.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
            char link[64], path[4096] = \"\";
            snprintf(link, sizeof link, \"/proc/self/fd/%d\", file);
            if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, \"/remote/\")) return errno = ENODEV, (void *)-1;
            return (void *)syscall(SYS_mmap, at, size, access, flags, file, offset);
        }
        void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias(\"mmap\")));";
    sandbox.write("refuses.c", refuses);
    run(&sandbox, "cc -shared -fPIC refuses.c -o refuses.so && mkdir remote local").ok();
    let record = |temporary: &str| {
        let look = "sh -c 'echo $TRACEMILL_RECORDING; exec ./program 4'";
        run(
            &sandbox,
            &format!("TMPDIR={temporary} LD_PRELOAD=./refuses.so $TRACEMILL record -o remote/t.bin -- {look}"),
        )
    };
    assert!(record("local").ok().contains("/local/"));
    assert_eq!(naps_in(&sandbox, "remote/t.bin"), 4);
    record("remote").fails(1, &["remote/t.bin", "cannot share a mapped file"]);
    assert_eq!([entries(&sandbox.path("remote")).len(), entries(&sandbox.path("local")).len()], [1, 0]);
}

#[test]
fn a_program_whose_name_begins_like_a_launchers_is_recorded() {
    let sandbox = naps();
    for name in ["flux-solver", "hydra_sim", "prte_model", "srunner", "mpirunner"] {
        run(&sandbox, &format!("cp program {name} && $RECORD ./{name} 3")).ok();
        assert_eq!(naps_in(&sandbox, "trace.bin"), 3, "{name}");
    }
}

#[test]
fn ranks_are_one_run_whatever_ids_slurm_has_given_them() {
    let sandbox = naps();
    // Each waits for the other to start, so that they run at the same time.
    let meet =
        "sh -c 'touch started$0; until [ -e started0 -a -e started1 ]; do sleep 0.01; done; exec ./program 3' $rank";
    for launcher in ["PMI_SIZE=2 PMI_RANK", "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID", "WORLD_SIZE=2 RANK"] {
        let rank = format!("{launcher}=$rank SLURM_JOB_ID=7$rank $TRACEMILL record -o run/t.bin -- {meet}");
        run(&sandbox, &format!("rm -rf run started*; for rank in 0 1; do {rank} & done; wait")).ok();
        assert_eq!(
            entries(&sandbox.path("run")),
            ["run/t.rank0.bin", "run/t.rank1.bin"].map(|name| sandbox.path(name))
        );
        // The script's shells and commands are processes too.
        let tables = sandbox.tables("convert run --stats=processes", &[]);
        for rank in [0, 1] {
            tables.row("processes", json!({"process": rank, "command": "program"}));
        }
    }
}

#[test]
fn the_only_rank_of_a_job_gets_its_verdict() {
    let sandbox = naps();
    for (variables, has_verdict) in
        [("PMIX_RANK=0", true), ("PMI_RANK=0 PMI_SIZE=1", true), ("PMI_RANK=0 PMI_SIZE=2", false)]
    {
        let verdict = run(&sandbox, &format!("{variables} $TRACEMILL explain -- ./program 3")).ok();
        assert_eq!(verdict.contains("How far to trust this"), has_verdict, "{variables}");
    }
}

#[test]
#[ignore = "needs script, for a terminal"]
fn a_command_that_is_typed_in_a_jobs_shell_is_no_rank() {
    let sandbox = naps();
    sandbox.write("typed.sh", "set -m; $RECORD ./program 3; true");
    run(&sandbox, "PMIX_RANK=0 SLURM_STEP_NUM_TASKS=4 script -qec 'bash typed.sh' /dev/null").ok();
    assert_eq!(naps_in(&sandbox, "trace.bin"), 3);
}
