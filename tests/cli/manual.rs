//! The manual: its links lead somewhere, and the sessions of the README and the guides give what they show.

use crate::support::*;
use crate::view::Server;
use std::path::{Path, PathBuf};

fn pages() -> Vec<PathBuf> {
    let in_folders =
        ["docs", "docs/guides", "docs/contributing"].into_iter().flat_map(|folder| entries(&repository(folder)));
    let all = in_folders.chain(["README.md", "CHANGELOG.md"].map(repository));
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn anchors_of(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|letter: char| !letter.is_alphanumeric() && letter != '-', "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors_of(&target).iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// Each command of a page's sessions, with the lines that it is shown to print.
fn commands_of(page: &str) -> Vec<(&str, Vec<&str>)> {
    let mut commands = Vec::<(&str, Vec<&str>)>::new();
    for session in page.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next()) {
        for line in session.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => commands.push((command, Vec::new())),
                None => commands.last_mut().unwrap().1.push(line),
            }
        }
    }
    commands
}

/// A stored sample always gives the same. Of a new recording, only the first cause and the status are the same every time.
fn check_output(command: &str, shown: &[&str], printed: &str) {
    let is_of_stored_run =
        !command.contains(" -- ") && (command.contains("samples/") || command.contains("example.log"));
    for line in shown.iter().filter(|&&line| line != "…") {
        let is_stable = is_of_stored_run || line.starts_with("1. ") || line.starts_with("status ");
        assert!(!is_stable || printed.lines().any(|real| real == *line), "{command} lacks `{line}`:\n{printed}");
    }
}

#[test]
#[ignore = "needs OpenMP, make, Python and an idle machine, so .ci/run runs it alone"]
fn the_sessions_of_the_readme_and_the_guides_work() {
    for page in entries(&repository("docs/guides")).into_iter().chain([repository("README.md")]) {
        let sandbox = Sandbox::new();
        finish(sandbox.command("cp").arg("-r").arg(repository("samples")).arg(".")).ok();
        let path = format!("{}:/usr/bin:/bin", Path::new(binary()).parent().unwrap().display());
        let text = std::fs::read_to_string(&page).unwrap();
        let commands = commands_of(&text);
        assert!(!commands.is_empty(), "{} has no session", page.display());
        for (command, shown) in commands {
            if let Some(arguments) = command.strip_prefix("tracemill view ") {
                assert!(Server::of(&sandbox, arguments).address.starts_with("http://127.0.0.1:"));
                continue;
            }
            let mut shell = sandbox.command("bash");
            shell.args(["-e", "-o", "pipefail", "-c", command]).env("PATH", &path);
            let printed = finish(shell.env("XDG_CACHE_HOME", sandbox.path("cache")).env("OMP_NUM_THREADS", "2")).ok();
            check_output(command, &shown, &printed);
        }
    }
}
