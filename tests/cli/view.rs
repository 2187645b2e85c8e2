//! `tracemill view`: who is served, and that each view is exact.

use crate::support::browser::{BROWSERS, browse_page, data_in};
use crate::support::otf2::*;
use crate::support::recording::eventually;
use crate::support::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

pub struct Server {
    process: Child,
    pub address: String,
    host: String,
    /// Of the page.
    path: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let address = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (host, path) = address.strip_prefix("http://").unwrap().split_once('/').unwrap();
        Self { process, host: host.into(), path: format!("/{path}"), address }
    }

    pub fn of(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::start(&mut sandbox.tracemill_command(&format!("view --no-browser {arguments}"), &[]))
    }

    /// The status, and the rest of the response.
    fn request(&self, line: &str, host: &str, body: &str) -> (u32, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let head = format!("{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response.split(' ').nth(1).unwrap().parse().unwrap(), response)
    }

    fn get(&self, path: &str) -> (u32, String) {
        self.request(&format!("GET {path}"), &self.host, "")
    }

    fn post(&self, question: &str) -> (u32, String) {
        self.request(&format!("POST {}answer", self.path), &self.host, question)
    }

    fn ask(&self, question: Value) -> Value {
        serde_json::from_str(self.post(&question.to_string()).1.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

fn sample(name: &str) -> String {
    repository("samples").join(name).display().to_string()
}

#[test]
fn only_the_run_is_served_and_only_to_who_has_the_address() {
    let sandbox = Sandbox::new();
    sandbox.write("secret", "");
    let mut server = Server::of(&sandbox, &sample("openmp.bin"));
    let port = server.host.strip_prefix("127.0.0.1:").unwrap().to_owned();
    let path = server.path.clone();
    assert!(path.len() == 34 && path != Server::of(&sandbox, &sample("openmp.bin")).path);
    assert!(server.get(&path).1.contains("OpenMP region 1"));
    for wrong in [
        "/",
        "/answer",
        &path[..20],
        &format!("/{}/", "0".repeat(32)),
        &format!("{path}secret"),
        &format!("{path}../secret"),
    ] {
        assert_eq!(server.get(wrong).0, 404, "{wrong}");
    }
    let status_for = |host| server.request(&format!("GET {path}"), host, "").0;
    assert_eq!(
        ["localhost:9999", "example.test", "127.0.0.1.example.test:80", ""].map(status_for),
        [200, 403, 403, 403]
    );

    let view = |begin, rows| json!({"view": {"begin": begin, "end": 9, "grain": 1e300, "rows": rows, "arrows": true}});
    let questions =
        [view(0, [0]), view(10, [0]), view(0, [99]), json!({"find": {"labels": [999], "backwards": true}}), json!(1)];
    assert_eq!(questions.map(|question| server.post(&question.to_string()).0), [200, 400, 400, 400, 400]);

    let said = BufReader::new(server.process.stderr.take().unwrap()).lines().nth(1).unwrap().unwrap();
    assert!(said.contains(&format!("ssh -L {port}:127.0.0.1:{port} ")), "{said}");
    sandbox.tracemill(&format!("view --port {port}"), &[sample("openmp.bin").as_ref()]).fails(1, &["port", &port]);
}

#[test]
fn the_address_that_starts_the_browser_works_once() {
    let sandbox = Sandbox::new();
    let browser = sandbox.write("browser", "#!/bin/sh\necho \"$1\" > opening && mv opening opened\n");
    std::fs::set_permissions(&browser, std::fs::Permissions::from_mode(0o755)).unwrap();
    let server =
        Server::start(sandbox.tracemill_command("view", &[sample("openmp.bin").as_ref()]).env("BROWSER", browser));
    eventually(|| sandbox.path("opened").exists());
    let opened = sandbox.read("opened");
    let path = opened.trim().split_once(&server.host).unwrap().1;
    let (status, response) = server.get(path);
    assert!(path != server.path && status == 303 && response.contains(&server.path));
    assert_eq!(server.get(path).0, 404);
}

#[test]
fn a_view_of_a_small_run_has_what_its_file_has() {
    for name in ["starpu.bin", "opencl.bin", "mpi-collectives", "openmp.bin"] {
        let sandbox = Sandbox::new();
        sandbox.tracemill("convert -o report.html", &[sample(name).as_ref()]).ok();
        let file = data_in(&sandbox.read("report.html"), "timeline");
        let server = Server::of(&sandbox, &sample(name));
        let page = data_in(&server.get(&server.path).1, "timeline");
        let rows = Vec::from_iter(0..page["rows"].as_array().unwrap().len());
        let whole = json!({"begin": 0, "end": page["end"], "grain": 0, "rows": rows, "arrows": true});
        let view = server.ask(json!({"view": whole}));
        assert_eq!(sums(&view, &page), sums(&file, &file), "{name}");
        assert_eq!(view["arrows"].as_array().unwrap().len(), file["arrows"].as_array().unwrap().len(), "{name}");
    }
}

/// For each lane, the count and the time of each name.
fn sums(drawing: &Value, outline: &Value) -> Vec<std::collections::BTreeMap<String, [u64; 2]>> {
    let lanes = drawing["rows"].as_array().unwrap().iter().flat_map(|row| row["lanes"].as_array().unwrap());
    let sums = lanes.map(|lane| {
        let numbers: Vec<u64> = serde_json::from_str(&format!("[{}]", lane["marks"].as_str().unwrap())).unwrap();
        let mut sums = std::collections::BTreeMap::<_, [u64; 2]>::new();
        for &[_, length, label, count, busy] in numbers.as_chunks().0 {
            let sum = sums.entry(outline["labels"][label as usize]["name"].to_string()).or_default();
            *sum = [sum[0] + count, sum[1] + if count > 1 { busy } else { length }];
        }
        sums
    });
    sums.collect()
}

#[test]
#[ignore = "needs the browsers and npm ci"]
fn a_run_too_large_for_a_file_is_exact_on_every_row() {
    const RANKS: u64 = 300;
    const STEPS: u64 = 1000;
    let sandbox = Sandbox::new();
    let mut archive = Archive::new(1_000_000_000, RANKS, 1);
    let [step, rare] = ["step", "checkpoint"].map(|name| archive.region(name, role::FUNCTION, paradigm::USER));
    for (events, rank) in archive.events.iter_mut().zip(0..) {
        for index in 0..STEPS {
            let region = if [(151, 700), (20, 900)].contains(&(rank, index)) { rare } else { step };
            events.call(index * 10_000, index * 10_000 + 5000 + rank + index, region);
        }
    }
    archive.save(&sandbox.path("in.otf2"));
    let server = Server::of(&sandbox, "in.otf2");
    for browser in BROWSERS {
        browse_page(&sandbox, browser, &server.address, "served", &json!({"ranks": RANKS}));
    }
}
