//! Compiles the library that `record` injects, so that the crate can embed it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let codes = variable("DEP_TRACEMILL_CODES_SOURCES");
    for path in ["inject", "src/shared", &codes] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    let supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && variable("CARGO_CFG_TARGET_ENDIAN") == "little"
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "64";
    if !supported {
        return;
    }
    println!("cargo::rustc-cfg=can_record");

    let out = PathBuf::from(variable("OUT_DIR"));
    let rustc = || {
        let mut command = Command::new(variable("RUSTC"));
        command
            .args(["--edition=2024", "--cfg=can_record", "--target", &variable("TARGET")])
            .args(["-Copt-level=3", "-Ccodegen-units=1", "-Cpanic=abort"])
            // Hooks read their return address from their frame, and exceptions pass through them.
            .args(["-Cforce-frame-pointers=yes", "-Cforce-unwind-tables=yes", "--out-dir"])
            .arg(&out);
        command
    };
    run(rustc().arg(format!("{codes}/lib.rs")).args(["--crate-name=tracemill_codes", "--crate-type=rlib"]));
    run(rustc()
        .args(["inject/lib.rs", "--crate-name=inject", "--crate-type=staticlib", "--emit=obj,link"])
        .arg(format!("--extern=tracemill_codes={}", out.join("libtracemill_codes.rlib").display())));

    // rustc cannot give an export a symbol version, so the link is ours.
    run(Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".into()))
        .args(["-shared", "-s", "-Wl,--gc-sections,--exclude-libs,ALL,--version-script=inject/exports.map"])
        // Lazy binding takes kilobytes of stack. Thread destructors point into the library to the end.
        .args(["-Wl,-z,now,-z,relro,-z,nodelete,-z,noexecstack,-z,defs,--hash-style=gnu,--eh-frame-hdr"])
        .args([out.join("inject.o"), out.join("libinject.a")])
        // Loading the system's libgcc_s would keep a Python module from getting its own, newer one.
        .args(["-static-libgcc", "-Wl,--as-needed", "-lpthread", "-ldl", "-o"])
        .arg(out.join("inject.so")));
}

fn run(command: &mut Command) {
    let status = command.status().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "the injected library did not build");
}
