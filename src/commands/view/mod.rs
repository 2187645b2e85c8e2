//! `tracemill view`.

mod access;
mod server;

use super::origin::origin;
use super::written::{analyze_for_page, contents};
use crate::arguments::View;
use crate::terminal::{self, Terminal, to_stdout};
use access::Access;
use anyhow::{Context, Result};
use std::env;
use std::ffi::OsString;
use std::net::{Ipv4Addr, TcpListener};
use tracemill_analysis::{Options, Selection};
use tracemill_engine::{NamedWriter, Run};
use tracemill_report::html::{Indexing, ServedRun};

pub fn run(arguments: &View, command_line: &[OsString]) -> Result<()> {
    // Before the run is read, so that a port in use costs no waiting.
    let wanted = arguments.port.unwrap_or(0);
    let listener =
        TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).with_context(|| format!("cannot listen on port {wanted}"))?;
    let port = listener.local_addr()?.port();
    let run = index(arguments, command_line)?;
    let access = Access::new()?;
    to_stdout(|out| writeln!(out, "http://127.0.0.1:{port}{}", access.page_path()))?;
    let host = gethostname::gethostname();
    terminal::say("serving the run at that address until Ctrl-C; from another machine, first run there:");
    terminal::say(format_args!("  ssh -L {port}:127.0.0.1:{port} {}", host.display()));
    if !arguments.no_browser {
        open_browser(&format!("http://127.0.0.1:{port}{}", access.launch_path()));
    }
    server::serve(listener, access, run).context("cannot serve the run")
}

fn index(arguments: &View, command_line: &[OsString]) -> Result<ServedRun> {
    let terminal = Terminal::new(arguments.run.verbose);
    let run = Run::open(&arguments.traces, arguments.run.options(), &terminal)?;
    let cannot_write = "cannot write the index";
    let (indexing, sink) = Indexing::new().context(cannot_write)?;
    let writer = NamedWriter { sink, name: "the index".into(), folder: None, parts: None };
    let mut results = analyze_for_page(&run, writer, &Selection::Nothing, &Options::default())?;
    indexing
        .finish(contents(&mut results)?, &origin(&arguments.traces, &arguments.run, arguments.source, command_line))
        .context(cannot_write)
}

fn open_browser(address: &str) {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let opened = match env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(address, browser),
        // Without a display, a browser for the terminal would start, and could not show the page.
        _ if cfg!(target_os = "linux") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY") => return,
        _ => open::that_detached(address),
    };
    if let Err(error) = opened {
        terminal::note(format_args!("no browser could be started ({error}); open the address in one"));
    }
}
