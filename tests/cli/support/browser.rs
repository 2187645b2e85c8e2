//! Runs a scenario of `tests/browser` on a page, and reads what a page holds.

use super::{Sandbox, finish, repository};
use serde_json::Value;

pub const BROWSERS: [&str; 2] = ["chromium", "firefox"];

/// `page` is a file or an address.
#[track_caller]
pub fn browse_page(sandbox: &Sandbox, browser: &str, page: &str, scenario: &str, facts: &Value) {
    let script = repository("tests/browser/run.js");
    finish(sandbox.command("node").arg(script).args([browser, page, scenario, &facts.to_string()])).ok();
}

#[track_caller]
pub fn browse(sandbox: &Sandbox, scenario: &str, facts: Value) {
    browse_page(sandbox, BROWSERS[0], "report.html", scenario, &facts);
}

#[track_caller]
pub fn browse_in_both(sandbox: &Sandbox, scenario: &str, facts: Value) {
    for browser in BROWSERS {
        browse_page(sandbox, browser, "report.html", scenario, &facts);
    }
}

/// `report` or `timeline`, as `report.html` holds it.
pub fn data(sandbox: &Sandbox, name: &str) -> Value {
    data_in(&sandbox.read("report.html"), name)
}

pub fn data_in(page: &str, name: &str) -> Value {
    let element = page.split_once(&format!("id=\"{name}-data\"")).unwrap().1;
    serde_json::from_str(element.split_once('>').unwrap().1.split_once("</script>").unwrap().0).unwrap()
}
