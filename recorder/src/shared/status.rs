//! The lines of `/proc/PID/status` that we need.

pub fn field<'a>(status: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let mut lines = status.split(|&byte| byte == b'\n');
    lines.find_map(|line| Some(line.strip_prefix(name.as_bytes())?.strip_prefix(b":")?.trim_ascii()))
}

pub fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// A number that is higher in a process whose system calls are filtered further. Before Linux 5.9 it only says
/// whether there is any filter.
pub fn system_call_filters(status: &[u8]) -> u64 {
    field(status, "Seccomp_filters").or(field(status, "Seccomp")).and_then(number).unwrap_or(0)
}

/// How many signals and timers the user has, and may have.
pub fn pending_signals(status: &[u8]) -> Option<[u64; 2]> {
    let mut numbers = field(status, "SigQ")?.split(|&byte| byte == b'/').map(number);
    Some([numbers.next()??, numbers.next()??])
}
