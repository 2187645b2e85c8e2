//! The process that writes the trace. It is outside our process group, so the trace is finished even
//! if we are killed, as by `timeout -s KILL` or by an MPI launcher after an abort.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;

use super::assemble::{self, Report};
use super::parts;
use super::plan::Plan;
use crate::Error;

const FINISH: u8 = b'f';
const DISMISS: u8 = b'd';

const WRITTEN: &str = "written";
const NOTHING: &str = "nothing";
const END: &str = "\0end";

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

    pub fn finish(mut self, plan: &Plan) -> Report {
        let mut answer = String::new();
        let _ = self.line.write_all(&[FINISH]).and_then(|()| self.line.read_to_string(&mut answer));
        self.wait();
        decode(&answer, plan).unwrap_or_else(|| assemble::assemble(plan))
    }

    pub fn dismiss(mut self) {
        let _ = self.line.write_all(&[DISMISS]);
        self.wait();
    }

    fn wait(&self) {
        // SAFETY: the process is our child.
        unsafe { libc::waitpid(self.pid, null_mut(), 0) };
    }
}

fn serve(mut line: UnixStream, plan: &Plan) {
    let mut request = [0];
    match line.read_exact(&mut request) {
        Ok(()) if request == [DISMISS] => return,
        Ok(()) => {}
        // The program is being killed at the same moment.
        Err(_) => parts::wait_for_writers(plan.folder.path()),
    }
    let report = assemble::assemble(plan);
    if line.write_all(encode(&report).as_bytes()).is_err() {
        plan.clock.leave();
        if let Err(error @ Error::Write { .. }) = report.written {
            let _ = writeln!(io::stderr(), "tracemill: error: {error}\n{}", report.warnings.join("\n"));
        }
    }
}

/// The result and the warnings, with a NUL after each.
fn encode(report: &Report) -> String {
    let result = match &report.written {
        Ok(()) => WRITTEN.into(),
        Err(Error::Write { cause, .. }) => cause.to_string(),
        Err(_) => NOTHING.into(),
    };
    [&[result][..], &report.warnings].concat().join("\0") + END
}

fn decode(answer: &str, plan: &Plan) -> Option<Report> {
    let mut fields = answer.strip_suffix(END)?.split('\0');
    let written = match fields.next()? {
        WRITTEN => Ok(()),
        NOTHING => Err(Error::NothingRecorded),
        cause => Err(super::cannot_write(plan.trace)(io::Error::other(cause))),
    };
    Some(Report { written, warnings: fields.map(Into::into).collect() })
}
