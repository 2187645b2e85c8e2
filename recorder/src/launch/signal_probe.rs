//! An idle process in our process group. A signal that it got too was sent to the whole group, and has
//! reached the program already. Nothing in the signal itself says so.
//!
//! It also wakes us when we have stopped along with the program, and only that is continued.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use libc::{c_int, pid_t};

/// It may be stopped, or killed.
const PATIENCE: Duration = Duration::from_millis(500);
/// Signals that come this close may have counted as one for the probe.
const MERGING_TIME: Duration = Duration::from_millis(10);
/// `pkill` and batch systems signal one process after another, so the probe's turn may still be to come.
const TIME_TO_ARRIVE: Duration = Duration::from_millis(30);
/// A second one of these ends many a program that the first let finish. Others are passed on without delay.
const ENDING_SIGNALS: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];
const WATCH_PERIOD: Duration = Duration::from_millis(20);

pub struct SignalProbe {
    pub pid: pid_t,
    line: UnixStream,
    /// The latest signal to the group, its sender, and when we saw it.
    latest: Option<(c_int, pid_t, Instant)>,
}

impl SignalProbe {
    /// The signals in question must be blocked. Our command line ends in so many words of the program's.
    pub fn start(words_of_program: usize) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(PATIENCE))?;
        // SAFETY: the caller of `record` has started no thread, so the child may do anything.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(line);
                // SAFETY: these calls only concern the child, which ends without the parent's destructors.
                unsafe {
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    // `pkill tracemill` must not look like a signal to the group.
                    libc::prctl(libc::PR_SET_NAME, c"signal-probe".as_ptr());
                    show_only_last_words(words_of_program);
                    for standard in 0..3 {
                        libc::close(standard);
                    }
                    let _ = serve(far_end);
                    libc::_exit(0)
                }
            }
            pid => Ok(Self { pid, line, latest: None }),
        }
    }

    pub fn reached_group(&mut self, signal: c_int, sender: pid_t) -> bool {
        let asked = Instant::now();
        if self.ask(signal).unwrap_or(false) {
            self.latest = Some((signal, sender, Instant::now()));
            return true;
        }
        // When we asked about the signal with which the probe woke us, its answer was about another's.
        let senders = [sender, self.pid];
        let is_repeat = |(last, from, at): (_, _, Instant)| {
            last == signal && senders.contains(&from) && asked.duration_since(at) < MERGING_TIME
        };
        signal < libc::SIGRTMIN() && self.latest.take().is_some_and(is_repeat)
    }

    /// A request is a signal, and its answer the same number: negated, if the signal was not there.
    fn ask(&mut self, signal: c_int) -> io::Result<bool> {
        self.line.write_all(&signal.to_le_bytes())?;
        loop {
            let answer = read_number(&mut self.line)?;
            if answer.abs() == signal {
                return Ok(answer > 0);
            }
        }
    }

    /// Has us continued as soon as the program runs again. The request is its id, negated.
    pub fn wake_us_with(&mut self, program: pid_t) {
        let _ = self.line.write_all(&(-program).to_le_bytes());
    }
}

impl Drop for SignalProbe {
    fn drop(&mut self) {
        // SAFETY: the process is our child, and has not been reaped.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, null_mut(), 0);
        }
    }
}

/// Blanks the start of the command line, so that `pkill -f` finds the probe when it finds the program.
///
/// # Safety
/// Nothing reads the command line in this process any more.
unsafe fn show_only_last_words(count: usize) {
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
    }
    let lengths = Vec::from_iter(std::env::args_os().map(|word| word.len() + 1));
    let blanked: usize = lengths[..lengths.len().saturating_sub(count)].iter().sum();
    // SAFETY: the kernel lays the words end to end, from this address. The last NUL stays, so that the first word is
    // not the program's, by which `pidof` would take the probe for that.
    unsafe { program_invocation_name.write_bytes(b' ', blanked.saturating_sub(1)) };
}

fn read_number(line: &mut UnixStream) -> io::Result<c_int> {
    let mut bytes = [0; 4];
    line.read_exact(&mut bytes).map(|()| c_int::from_le_bytes(bytes))
}

fn serve(mut line: UnixStream) -> io::Result<()> {
    // SAFETY: the call cannot fail.
    let parent = unsafe { libc::getppid() };
    let mut watched = None;
    loop {
        line.set_read_timeout(watched.map(|_| WATCH_PERIOD))?;
        match read_number(&mut line) {
            Ok(request @ ..0) => watched = Some(-request),
            Ok(signal) => {
                // Whoever asks is awake.
                watched = None;
                let patience = if ENDING_SIGNALS.contains(&signal) { TIME_TO_ARRIVE } else { Duration::ZERO };
                let answer = if super::signal_set::take_within(signal, patience) { signal } else { -signal };
                line.write_all(&answer.to_le_bytes())?;
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                if watched.is_some_and(|program| !is_stopped(program)) && is_stopped(parent) {
                    // SAFETY: we would have been killed with our parent.
                    unsafe { libc::kill(parent, libc::SIGCONT) };
                }
            }
            Err(error) => return Err(error),
        }
    }
}

fn is_stopped(pid: pid_t) -> bool {
    let status = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = status.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    after_name.starts_with(b" T")
}
