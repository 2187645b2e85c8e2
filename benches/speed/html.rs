//! The HTML report of a long run and of a wide one: its size, the memory, and the time to draw it.

use crate::harness::Bench;
use crate::{mpi, openmp};

/// Drawing is timed against a browser that starts, and takes a picture of an empty page.
fn check_page(bench: &mut Bench) {
    std::fs::write(bench.path("empty.html"), "").unwrap();
    let lines = ["empty.html", "report.html"].map(|page| {
        let sandbox = "$([ $(id -u) = 0 ] && echo --no-sandbox)";
        format!("chromium --headless {sandbox} --window-size=1366,768 --screenshot=out.png {page}")
    });
    let [empty, report] = bench.in_turns(5, lines);
    bench.at_most("the page, MB", bench.path("report.html").metadata().unwrap().len() as f64 / 1e6, 10.0);
    bench.at_most("drawing it, seconds", report.seconds - empty.seconds, 2.0);
}

pub fn length(bench: &mut Bench) {
    let [short, long] = [5_000_000, 50_000_000].map(|events| {
        openmp::generate(bench, "trace.bin", events);
        bench.once("tracemill convert trace.bin --strict -o report.html")
    });
    bench.at_most("memory at 50 million events against 5 million", long.mebibytes / short.mebibytes, 1.5);
    check_page(bench);
}

pub fn width(bench: &mut Bench) {
    mpi::generate(bench, "run", 4096, 100);
    bench.once("tracemill convert run -o report.html");
    check_page(bench);
}
