//! What a process is called: the name of its command, and of the first file among its arguments.
//!
//! No other argument is kept, since it may be a secret. Both are taken at the start, before the program can change them.

use std::ffi::CStr;

use crate::stream::process;
use crate::system::environment::{self, Strings};
use crate::system::files;

const MOST_TRIED: usize = 64;
/// What follows one of a compiler's options for its outputs is not what it works on, though an earlier build has left it.
const OUTPUT_OPTIONS: [&CStr; 6] = [c"-o", c"-MD", c"-MMD", c"-MF", c"-MT", c"-MQ"];

/// # Safety
/// These are the arguments that the process was started with.
pub unsafe fn note(arguments: Strings) {
    // SAFETY: the caller's promise.
    let arguments = unsafe { environment::entries(arguments) }.skip(1);
    let mut is_output = false;
    let is_no_option = |argument: &&CStr| {
        let follows_option = std::mem::replace(&mut is_output, OUTPUT_OPTIONS.contains(argument));
        !follows_option && !argument.to_bytes().starts_with(b"-")
    };
    let is_file = |argument: &&CStr| files::status(argument).is_some_and(|status| status.is_regular);
    let file = arguments.filter(is_no_option).take(MOST_TRIED).find(is_file);
    let file = file.and_then(|path| path.to_bytes().rsplit(|&byte| byte == b'/').next());
    process::COMMAND.set(environment::program_name());
    process::FIRST_FILE.set(file.unwrap_or_default());
}
