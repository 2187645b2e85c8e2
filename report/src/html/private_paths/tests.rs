use super::*;
use tracemill_model::StateInfo;
use tracemill_sdk::{Class, Color};

/// Each function is its name and its source file.
fn paths_of(functions: &[(&str, &str)], files: &[&str]) -> PrivatePaths {
    let state = |&(name, file): &(&str, &str)| StateInfo {
        name: name.into(),
        class: Class::Work,
        color: Color(0),
        file: file.into(),
        line: 1,
        object: "".into(),
        background: false,
        role: tracemill_model::StateRole {
            is_library: file.starts_with("/usr/include/") || file.starts_with("/rustc/"),
            ..Default::default()
        },
        declared_as: (name.into(), Class::Work),
    };
    let catalog = Catalog { states: functions.iter().map(state).collect(), ..Catalog::default() };
    PrivatePaths::new(&catalog, &Vec::from_iter(files.iter().map(|&file| file.into())))
}

#[test]
fn sources_go_from_the_root_and_all_other_files_by_name() {
    let functions = [
        ("main", "/home/Ann Lee/solver/src/main.c"),
        ("grid", "/home/Ann Lee/solver/build/../lib/grid.c"),
        ("fft", "/home/Ann Lee/fftw/kernel/fft.c"),
        ("plan", "/home/Ann Lee/fftw/api/plan.c"),
        ("twiddle", "/home/Ann Lee/fftw/dft/twiddle.c"),
        ("send", "/g/g92/bob/mpi/send.c"),
    ];
    let paths = paths_of(&functions, &["/data/ann (old)/my run.bin"]);
    for (text, shown) in [
        ("/home/Ann Lee/solver/src/main.c:12", "src/main.c:12"),
        ("/home/Ann Lee/solver/build/../lib/grid.c:3", "lib/grid.c:3"),
        ("/home/Ann Lee/solver/.venv/lib/python3.12/os.py(7): walk", "os.py(7): walk"),
        ("/home/Ann Lee/fftw/kernel/fft.c:9", "fft.c:9"),
        ("/usr/lib/x86_64-linux-gnu/libc.so.6", "libc.so.6"),
        ("./time/../sysdeps/unix/clock_gettime.c:29", "clock_gettime.c:29"),
        ("program = /g/g92/bob/ping, cwd = /home/Ann Lee", "program = ping, cwd = ~"),
        ("cc -I/opt/ann/include file:///srv/ann/a.js", "cc -Iinclude file://a.js"),
        ("'/data/ann (old)/my run.bin' --strict", "'my run.bin' --strict"),
        ("--class 'wait:file=/opt/ann/*'", "--class 'wait:file=…/*'"),
        ("step (C:\\Users\\ann\\train.py:4)", "step (train.py:4)"),
        ("a long text…me/ann/secret/a.c", "a long text…/a.c"),
    ] {
        assert_eq!(paths.hidden(text), shown);
    }
}

#[test]
fn what_only_looks_like_a_path_stays() {
    let paths = paths_of(&[], &[]);
    for text in [
        "GET /api/users",
        "/job:localhost/replica:0/device:GPU:0",
        "https://example.org/home/a.html",
        "torch/nn/functional.py(12): relu",
        "./src/a.c:3",
        "../run.bin",
        "operator/(int) at 5 MB/s, 1 / 2",
    ] {
        assert_eq!(paths.hidden(text), text);
    }
}

#[test]
fn the_root_is_never_a_home_or_above_one() {
    let paths = paths_of(&[("main", "/home/ann/a.c"), ("other", "/home/bob/b.c")], &[]);
    assert_eq!(paths.hidden("/home/ann/a.c /home/bob/b.c /home/ann/private/c.c"), "a.c b.c c.c");
    let paths = paths_of(&[("f (/home/ann/net/train.py:1)", ""), ("g (/home/ann/net/data/load.py:2)", "")], &[]);
    assert_eq!(paths.hidden("g (/home/ann/net/data/load.py:2)"), "g (data/load.py:2)");
}
