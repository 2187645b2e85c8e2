//! Stands in for the program towards whoever started us: its signals, and its way of ending.

use std::io;
use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use libc::{SIG_BLOCK, SIG_DFL, SIG_IGN, SIG_SETMASK, SIG_UNBLOCK, SIGCHLD, c_int, pid_t, sigset_t};

use super::signal_probe::SignalProbe;
use super::signal_set::{is_pending, signal_set, take_within};

/// Whether we were started with SIGPIPE ignored. Rust's runtime changes that before `main`.
static PIPE_IGNORED: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note_pipe() {
        // SAFETY: this only reads the disposition, into a valid place.
        let action = unsafe {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(libc::SIGPIPE, null_mut(), &mut action);
            action
        };
        PIPE_IGNORED.store(action.sa_sigaction == SIG_IGN, Relaxed);
    }
    note_pipe
};

fn signals_to_pass_on() -> impl Iterator<Item = c_int> {
    use libc::*;
    let ending = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ];
    let others = [SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGURG, SIGWINCH, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU];
    ending.into_iter().chain(others).chain(SIGRTMIN()..=SIGRTMAX())
}

/// While this lives, signals are blocked: they are for the program, and must not cost the trace.
pub struct Signals {
    awaited: sigset_t,
    former_mask: sigset_t,
    children_were_ignored: bool,
}

impl Signals {
    pub fn take_over() -> Self {
        let awaited = signal_set(signals_to_pass_on().chain([SIGCHLD]));
        // SAFETY: the sets are valid.
        unsafe {
            let mut former_mask = zeroed();
            libc::sigprocmask(SIG_BLOCK, &awaited, &mut former_mask);
            Self { awaited, former_mask, children_were_ignored: libc::signal(SIGCHLD, SIG_DFL) == SIG_IGN }
        }
    }

    /// Runs the program to its end.
    pub fn run(&self, mut command: Command, before_start: impl FnOnce()) -> io::Result<ExitStatus> {
        let Self { former_mask, children_were_ignored, .. } = *self;
        // SAFETY: the closure makes only calls that are safe after `fork`.
        unsafe {
            command.pre_exec(move || {
                libc::signal(SIGCHLD, if children_were_ignored { SIG_IGN } else { SIG_DFL });
                libc::signal(libc::SIGPIPE, if PIPE_IGNORED.load(Relaxed) { SIG_IGN } else { SIG_DFL });
                libc::sigprocmask(SIG_SETMASK, &former_mask, null_mut());
                // SIGKILL cannot be caught, so the kernel passes that one on.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let mut probe = SignalProbe::start(1 + command.get_args().len())?;
        before_start();
        let program = command.spawn()?.id() as pid_t;
        let mut stopped_by = None;
        loop {
            let mut status = 0;
            // SAFETY: the process is our child.
            match unsafe { libc::waitpid(program, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED) } {
                -1 => return Err(io::Error::last_os_error()),
                0 => match stopped_by {
                    // A pending SIGCONT may be older than the stop, or newer. Once it is dealt with, the program shows which.
                    Some(signal) if !is_pending(libc::SIGCONT) => {
                        stop_with(program, signal, &mut probe);
                        // The kernel may discard our stop, which is then not tried again.
                        stopped_by = stopped_by.filter(|_| is_pending(libc::SIGCONT));
                    }
                    _ => self.pass_next_on(program, &mut probe),
                },
                _ if libc::WIFSTOPPED(status) => stopped_by = Some(libc::WSTOPSIG(status)),
                _ if libc::WIFCONTINUED(status) => stopped_by = None,
                _ => return Ok(ExitStatus::from_raw(status)),
            }
        }
    }

    fn pass_next_on(&self, program: pid_t, probe: &mut SignalProbe) {
        // SAFETY: the set and `info` are valid. The program has not been reaped, so the id is its own.
        unsafe {
            let mut info: libc::siginfo_t = zeroed();
            let signal = libc::sigwaitinfo(&self.awaited, &mut info);
            if signal <= 0 || signal == SIGCHLD {
                return;
            }
            let has_it = probe.reached_group(signal, info.si_pid()) && libc::getpgid(program) == libc::getpgrp();
            if has_it || [program, probe.pid].contains(&info.si_pid()) {
                return;
            }
            match info.si_code {
                libc::SI_QUEUE => libc::sigqueue(program, signal, info.si_value()),
                _ => libc::kill(program, signal),
            };
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // Those that came after the program's end are for nobody.
        signals_to_pass_on().for_each(|signal| while take_within(signal, Duration::ZERO) {});
        // SAFETY: the set is valid.
        unsafe { libc::sigprocmask(SIG_SETMASK, &self.former_mask, null_mut()) };
    }
}

/// Stops as the program has, so that a shell sees its job stop.
fn stop_with(program: pid_t, signal: c_int, probe: &mut SignalProbe) {
    probe.wake_us_with(program);
    // SAFETY: the sets are valid, and these calls only stop this process until it is continued.
    unsafe {
        let mut mask = zeroed();
        // Sent while it is blocked, it counts as one with any that is pending already.
        libc::kill(libc::getpid(), signal);
        libc::sigprocmask(SIG_UNBLOCK, &signal_set([signal]), &mut mask);
        libc::sigprocmask(SIG_SETMASK, &mask, null_mut());
    }
}

/// If a signal ended the program, ends this process by it too, without a core file of its own.
pub fn die_of_same_signal(status: ExitStatus) {
    if let Some(signal) = status.signal() {
        // SAFETY: these calls only change how this process ends.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, SIG_DFL);
            libc::sigprocmask(SIG_UNBLOCK, &signal_set([signal]), null_mut());
            libc::raise(signal);
        }
        std::process::exit(128 + signal);
    }
}
