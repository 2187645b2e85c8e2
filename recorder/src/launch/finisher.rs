//! The process that writes the trace. It is outside our process group, so the trace is finished even
//! if we are killed, as by `timeout -s KILL` or by an MPI launcher after an abort.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr::null_mut;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::assemble::{self, Report};
use super::parts;
use super::plan::Plan;
use super::{compression, cost};
use crate::Error;

#[derive(Serialize, Deserialize)]
enum Request {
    /// With the program's status, as `wait` gives it.
    Finish {
        status: i32,
        cpu_time: u64,
    },
    Dismiss,
}

pub struct Finisher {
    pid: libc::pid_t,
    line: UnixStream,
}

impl Finisher {
    pub fn start(plan: &Plan) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        // SAFETY: the caller of `record` has started no thread, so the child may do anything.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(line);
                // SAFETY: this detaches the child, closes descriptors that it never uses, and ends it
                // without the parent's destructors.
                unsafe {
                    libc::setsid();
                    libc::close(0);
                    libc::close(1);
                    serve(far_end, plan);
                    libc::_exit(0)
                }
            }
            pid => Ok(Self { pid, line }),
        }
    }

    pub fn finish(self, plan: &Plan, status: ExitStatus) -> Report {
        let cpu_time = cost::of_children();
        let answer = self.ask(&Request::Finish { status: status.into_raw(), cpu_time });
        postcard::from_bytes(&answer).unwrap_or_else(|_| assemble::assemble(plan, status, cpu_time))
    }

    pub fn dismiss(self) {
        self.ask(&Request::Dismiss);
    }

    /// Gives all that the finisher says before it ends.
    fn ask(mut self, request: &Request) -> Vec<u8> {
        let answer = send(&mut self.line, request).map(|()| receive(&mut self.line));
        // SAFETY: the process is our child.
        unsafe { libc::waitpid(self.pid, null_mut(), 0) };
        answer.unwrap_or_default()
    }
}

/// Each side sends one message. Its end is where that side stops writing.
fn send(line: &mut UnixStream, message: &impl Serialize) -> io::Result<()> {
    line.write_all(&postcard::to_allocvec(message).map_err(io::Error::other)?)?;
    line.shutdown(std::net::Shutdown::Write)
}

fn receive(line: &mut UnixStream) -> Vec<u8> {
    let mut message = Vec::new();
    let _ = line.read_to_end(&mut message);
    message
}

/// Whether a request has come, or we have been killed.
fn has_news(line: &UnixStream, patience: Duration) -> bool {
    let mut watched = libc::pollfd { fd: line.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the list has one entry, whose descriptor is open.
    unsafe { libc::poll(&mut watched, 1, patience.as_millis() as i32) > 0 }
}

fn serve(mut line: UnixStream, plan: &Plan) {
    compression::run(plan.folder.path(), |patience| has_news(&line, patience));
    let (status, cpu_time) = match postcard::from_bytes(&receive(&mut line)) {
        Ok(Request::Dismiss) => return,
        Ok(Request::Finish { status, cpu_time }) => (status, cpu_time),
        // We were killed, and the kernel is killing the program for that.
        Err(_) => {
            parts::wait_for_writers(plan.folder.path());
            (libc::SIGKILL, 0)
        }
    };
    let report = assemble::assemble(plan, ExitStatus::from_raw(status), cpu_time);
    if send(&mut line, &report).is_err() {
        plan.clock.leave();
        if let Err(error @ Error::Write { .. }) = report.trace(plan) {
            let _ = writeln!(io::stderr(), "tracemill: error: {error}\n{}", report.warnings.join("\n"));
        }
    }
}
