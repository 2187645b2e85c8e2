//! What a process is called: the name of its command, and of the first file among its arguments.
//!
//! No other argument is kept, since it may be a secret. Both are taken at the start, before the program can change them.

use std::ffi::CStr;

use crate::stream::process;
use crate::system::environment::{self, Strings};
use crate::system::files;

const MOST_TRIED: usize = 64;

/// # Safety
/// These are the arguments that the process was started with.
pub unsafe fn note(arguments: Strings) {
    // SAFETY: the caller's promise.
    let arguments = unsafe { environment::entries(arguments) }.skip(1);
    let is_no_option = |argument: &&CStr| !argument.to_bytes().starts_with(b"-");
    let is_file = |argument: &&CStr| files::status(argument).is_some_and(|status| status.is_regular);
    let file = arguments.filter(is_no_option).take(MOST_TRIED).find(is_file);
    let file = file.and_then(|path| path.to_bytes().rsplit(|&byte| byte == b'/').next());
    process::COMMAND.set(environment::program_name());
    process::FIRST_FILE.set(file.unwrap_or_default());
}
