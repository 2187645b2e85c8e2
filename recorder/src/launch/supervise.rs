//! Stands in for the program towards whoever started us: its signals, and its way of ending.

use std::io::{self, PipeWriter, Read, Write};
use std::mem::zeroed;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use libc::{SIG_BLOCK, SIG_DFL, SIG_IGN, SIG_SETMASK, SIG_UNBLOCK, SIGCHLD, c_int, sigset_t};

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

fn signal_set(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: the set is initialised before anything is added to it.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Runs the program to its end. The signals that were passed on stay blocked, so that a second
/// Ctrl-C does not cost the trace.
pub fn run(mut command: Command) -> io::Result<ExitStatus> {
    use libc::{SIGABRT, SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGURG, SIGUSR1, SIGUSR2};
    let passed_on = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM, SIGCONT, SIGURG];
    let others = [libc::SIGWINCH, libc::SIGXCPU, libc::SIGXFSZ, SIGCHLD];
    let awaited = signal_set(passed_on.into_iter().chain(others).chain(libc::SIGRTMIN()..=libc::SIGRTMAX()));
    // SAFETY: the sets are valid, and the closure makes only calls that are safe after `fork`.
    unsafe {
        let mut mask = zeroed();
        libc::sigprocmask(SIG_BLOCK, &awaited, &mut mask);
        let on_child = libc::signal(SIGCHLD, SIG_DFL);
        command.pre_exec(move || {
            libc::signal(SIGCHLD, if on_child == SIG_IGN { SIG_IGN } else { SIG_DFL });
            libc::signal(libc::SIGPIPE, if PIPE_IGNORED.load(Relaxed) { SIG_IGN } else { SIG_DFL });
            libc::sigprocmask(SIG_SETMASK, &mask, null_mut());
            // SIGKILL cannot be caught, so the kernel passes that one on.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    let pid = child.id() as libc::pid_t;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // SAFETY: the set and `info` are valid. The child has not been reaped, so the id is its own.
        unsafe {
            let mut info: libc::siginfo_t = zeroed();
            let signal = libc::sigwaitinfo(&awaited, &mut info);
            // The terminal signals the whole group, except that a hang-up goes to the session's leader.
            let leads_session = libc::getsid(0) == libc::getpid();
            let from_terminal = info.si_code == libc::SI_KERNEL
                && (matches!(signal, SIGINT | SIGQUIT | libc::SIGWINCH) || (signal == SIGHUP && !leads_session));
            if signal > 0 && signal != SIGCHLD && !from_terminal && info.si_pid() != pid {
                libc::kill(pid, signal);
            }
        }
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

/// A process outside our group that finishes the trace if we are killed, as by `timeout -s KILL`.
pub struct Understudy {
    pid: libc::pid_t,
    lifeline: PipeWriter,
}

impl Understudy {
    pub fn start(finish: impl FnOnce()) -> io::Result<Self> {
        let (mut watch, lifeline) = io::pipe()?;
        // SAFETY: the caller of `record` has started no thread, so the child may do anything.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(lifeline);
                // SAFETY: this only detaches the child, and closes descriptors that it never uses.
                unsafe {
                    libc::setsid();
                    libc::close(0);
                    libc::close(1);
                }
                if watch.read_exact(&mut [0]).is_err() {
                    // The program is being killed at the same moment.
                    std::thread::sleep(Duration::from_millis(100));
                    finish();
                }
                // SAFETY: the child must not run the parent's destructors.
                unsafe { libc::_exit(0) }
            }
            pid => Ok(Self { pid, lifeline }),
        }
    }

    pub fn dismiss(mut self) {
        if self.lifeline.write_all(&[0]).is_ok() {
            // SAFETY: the process is our child.
            unsafe { libc::waitpid(self.pid, null_mut(), 0) };
        }
    }
}
