//! The calls that run another program. One that cannot take our library is run without it, and so as it would have been.
//!
//! These run in the child of a `vfork` too, so they take no heap, and leave no mapping that the parent could not free.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use super::blocking::call_of;
use super::children;
use super::exports::hook;
use crate::shared::part::notice;
use crate::shared::program::{self, Linking};
use crate::stream::process;
use crate::system::descriptors::with_descriptors;
use crate::system::environment::{self, Strings};
use crate::system::files::{self, Access, CURRENT_FOLDER, File};
use crate::system::maps::PATH_SIZE;
use crate::system::memory::{self, Scratch};
use crate::system::per_thread::per_thread;
use crate::system::symbol::{Symbol, symbol};
use crate::system::sys::call;
use crate::system::{loader, signals, sys};

const PRELOAD: &str = "LD_PRELOAD";

/// The program to run. Addresses are those of the program's own strings.
#[derive(Clone, Copy)]
pub enum Target {
    Path(usize),
    /// To be looked up in `PATH`, unless it has a slash.
    Name(usize),
    /// A descriptor, and a path from there that may be empty.
    Relative(i32, usize),
}

impl Target {
    pub fn at(folder: usize, path: usize) -> Self {
        Self::Relative(folder as i32, path)
    }

    /// # Safety
    /// Its string is readable.
    unsafe fn locate(self, room: &mut [u8]) -> Option<&CStr> {
        let (Self::Path(text) | Self::Name(text) | Self::Relative(_, text)) = self;
        // SAFETY: the caller's promise.
        let text = unsafe { CStr::from_ptr(text as *const c_char) }.to_bytes();
        let mut descriptor = [0; 64];
        match self {
            Self::Name(_) if !text.contains(&b'/') => {
                let is_program = |path: &CStr| files::allows(path, Access::Execute) && is_regular(path);
                let mut folders = environment::variable("PATH").unwrap_or(b"/bin:/usr/bin").split(|&byte| byte == b':');
                let folder = folders.find(|folder| join(room, folder, text).is_some_and(is_program))?;
                join(room, folder, text)
            }
            Self::Relative(folder, _) if folder != CURRENT_FOLDER && !text.starts_with(b"/") => {
                let folder = files::format_path(&mut descriptor, format_args!("/proc/self/fd/{folder}"))?;
                join(room, folder.to_bytes(), text)
            }
            _ => join(room, b"", text),
        }
    }
}

/// Either part may be empty.
fn join<'a>(room: &'a mut [u8], folder: &[u8], name: &[u8]) -> Option<&'a CStr> {
    let slash: &[u8] = if folder.is_empty() || name.is_empty() { b"" } else { b"/" };
    let mut rest = &mut room[..];
    for piece in [folder, slash, name, b"\0"] {
        rest.split_off_mut(..piece.len())?.copy_from_slice(piece);
    }
    CStr::from_bytes_until_nul(room).ok()
}

fn is_regular(path: &CStr) -> bool {
    files::status(path).is_some_and(|status| status.is_regular)
}

/// The [`notice`] that says why a program must not get our library, if it must not. This also tells the user of a
/// program that will ignore the library.
///
/// # Safety
/// The target's string is the program's own argument.
unsafe fn obstacle(target: Target, library: &CStr) -> Option<u64> {
    if signals::are_calls_forbidden() {
        return Some(notice::IN_SANDBOX);
    }
    let (Target::Path(text) | Target::Name(text) | Target::Relative(_, text)) = target;
    if !memory::is_readable(text) {
        return None;
    }
    let mut room = Scratch::new(PATH_SIZE)?;
    let found = with_descriptors(|| {
        // SAFETY: the string is readable.
        let Some(path) = unsafe { target.locate(room.bytes()) }.filter(|path| is_regular(path)) else {
            return Ok(None);
        };
        // After `setuid` or `chroot`, the loader would print an error.
        match File::open(library, File::READ_ONLY) {
            Err(sys::EMFILE) => return Err(sys::EMFILE),
            Ok(_) if files::allows(library, Access::Read) => {}
            _ => return Ok(Some(notice::LIBRARY_OUT_OF_REACH)),
        }
        let open = |path: &CStr| is_regular(path).then(|| File::open(path, File::READ_ONLY).ok())?;
        let changes_ids = |file: files::Status| program::changes_ids(file.mode, file.owner, file.group);
        // A program that ignores our library keeps it in its variables, for the programs that it starts.
        match program::linking(path, open, File::read_at) {
            Linking::OtherMachine | Linking::OtherLibrary => return Ok(Some(notice::FOREIGN_PROGRAM)),
            _ if !files::allows(path, Access::Execute) => {}
            Linking::Static => process::notify(notice::STATIC_PROGRAM),
            Linking::Usual if files::status(path).is_some_and(changes_ids) => process::notify(notice::PROGRAM_SETS_ID),
            Linking::Usual => {}
        }
        Ok(None)
    });
    found.ok().flatten()
}

fn preloads(entry: &CStr) -> impl Iterator<Item = &[u8]> {
    environment::value_in(entry, PRELOAD).unwrap_or_default().split(|byte| b": ".contains(byte))
}

/// A copy of the variables without our library, if the target must not get that.
///
/// # Safety
/// Both are the program's own arguments.
unsafe fn cleaned(target: Target, variables: Strings) -> Option<Scratch> {
    let library = loader::ours()?.path;
    // SAFETY: the caller's promise.
    let entries = unsafe { environment::entries(variables) };
    let names_us = |entry: &CStr| preloads(entry).any(|preload| preload == library.to_bytes());
    let preload = entries.clone().find(|entry| names_us(entry))?;
    // SAFETY: the caller's promise.
    process::notify(signals::uninterrupted(|| unsafe { obstacle(target, library) })?);

    let list_size = (entries.clone().count() + 1) * size_of::<usize>();
    let mut copy = Scratch::new(list_size + preload.count_bytes() + 1)?;
    let (list, text) = copy.bytes().split_at_mut(list_size);
    let mut length = 0;
    for other in preloads(preload).filter(|other| !other.is_empty() && *other != library.to_bytes()) {
        let before: [&[u8]; 2] = if length == 0 { [PRELOAD.as_bytes(), b"="] } else { [b":", b""] };
        for piece in before.into_iter().chain([other]) {
            text[length..length + piece.len()].copy_from_slice(piece);
            length += piece.len();
        }
    }
    let kept = entries.filter(|entry| !names_us(entry)).map(|entry| entry.as_ptr() as usize);
    let addresses = kept.chain((length > 0).then_some(text.as_ptr() as usize));
    for (place, address) in list.chunks_exact_mut(size_of::<usize>()).zip(addresses) {
        place.copy_from_slice(&address.to_ne_bytes());
    }
    Some(copy)
}

// A mapping of no size is none. The thread frees its latest copy, since the child of a `vfork` cannot.
per_thread!(fn latest_copy() -> Cell<Scratch> = "latest_environment");

pub fn end_thread() {
    drop(latest_copy().replace(Scratch::EMPTY));
}

/// The variables to run the target with. They last until the thread's next such call.
///
/// # Safety
/// Both are the program's own arguments.
pub unsafe fn environment_for(target: Target, variables: usize) -> usize {
    // SAFETY: the caller's promise.
    let Some(mut copy) = (unsafe { cleaned(target, variables as Strings) }) else { return variables };
    let address = copy.bytes().as_ptr() as usize;
    drop(latest_copy().replace(copy));
    address
}

hook!("execve", |real, path, words, variables| call!(
    real,
    path,
    words,
    environment_for(Target::Path(path), variables)
));
hook!("execvpe", |real, name, words, variables| call!(
    real,
    name,
    words,
    environment_for(Target::Name(name), variables)
));
hook!("fexecve", |real, file, words, variables| {
    call!(real, file, words, environment_for(Target::at(file, c"".as_ptr() as usize), variables))
});
hook!("execveat" "GLIBC_2.34", |real, folder, path, words, variables, flags| {
    call!(real, folder, path, words, environment_for(Target::at(folder, path), variables), flags)
});

macro_rules! spawns {
    ($($version:literal)?) => {
        hook!("posix_spawn" $($version)?, |real, child, path, actions, attributes, words, variables| {
            children::before_birth();
            call!(real, child, path, actions, attributes, words, environment_for(Target::Path(path), variables))
        });
        hook!("posix_spawnp" $($version)?, |real, child, name, actions, attributes, words, variables| {
            children::before_birth();
            call!(real, child, name, actions, attributes, words, environment_for(Target::Name(name), variables))
        });
    };
}

// Programs from before this version mean a function that behaves otherwise, and pass us by.
#[cfg(target_arch = "x86_64")]
spawns!("GLIBC_2.15");
#[cfg(not(target_arch = "x86_64"))]
spawns!();

/// Runs a program with these variables, as glibc's other forms of `exec` do within.
///
/// # Safety
/// The arguments are the program's own.
unsafe fn run(target: Target, words: usize, variables: usize) -> usize {
    static BY_PATH: Symbol = symbol!("execve");
    static BY_NAME: Symbol = symbol!("execvpe");
    let (real, text) = match target {
        Target::Name(name) => (&BY_NAME, name),
        Target::Path(path) | Target::Relative(_, path) => (&BY_PATH, path),
    };
    // SAFETY: the caller's promise.
    unsafe { call!(real.initial(), text, words, environment_for(target, variables)) }
}

/// Each is given the program and an array of words, and is exported in that form and as one that takes a list.
macro_rules! with_own_variables {
    ($($function:ident $name:literal $target:ident;)*) => {$(
        unsafe extern "C" fn $function(program: usize, words: usize) -> usize {
            // SAFETY: the program's own arguments.
            unsafe { run(Target::$target(program), words, environment::current() as usize) }
        }

        hook!($name, |real, program, words| {
            // Another library may stand in for this very function.
            match environment_for(Target::$target(program), environment::current() as usize) {
                same if same == environment::current() as usize => call!(real, program, words),
                other => run(Target::$target(program), words, other),
            }
        });
    )*};
}
with_own_variables! {
    run_by_path "execv" Path;
    run_by_name "execvp" Name;
}

/// The variables follow the null pointer that ends the words.
unsafe extern "C" fn run_with_listed_variables(path: usize, words: Strings) -> usize {
    // SAFETY: the program's own arguments.
    unsafe { run(Target::Path(path), words as usize, *words.add(environment::entries(words).count() + 1) as usize) }
}

/// Exports functions whose words are further arguments. Those in registers go just below those on the stack, which
/// makes an array of them.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! with_listed_words {
    ($($name:ident $function:ident;)*) => {$(
        // SAFETY: the body calls a function with the first argument and that array, and restores the stack.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                ".cfi_startproc",
                "pop rax", "push r9", "push r8", "push rcx", "push rdx", "push rsi", "mov rsi, rsp", "push rax",
                ".cfi_def_cfa_offset 48", ".cfi_offset rip, -48",
                "call {}",
                "pop rcx", "add rsp, 40", "push rcx",
                ".cfi_def_cfa_offset 8", ".cfi_offset rip, -8",
                "ret",
                ".cfi_endproc",
                sym $function,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                ".cfi_startproc",
                "stp x30, x1, [sp, -64]!", "stp x2, x3, [sp, 16]", "stp x4, x5, [sp, 32]", "stp x6, x7, [sp, 48]",
                ".cfi_def_cfa_offset 64", ".cfi_offset x30, -64",
                "add x1, sp, 8", "bl {}",
                "ldr x30, [sp], 64",
                ".cfi_def_cfa_offset 0", ".cfi_restore x30",
                "ret",
                ".cfi_endproc",
                sym $function,
            );
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
with_listed_words! {
    execl run_by_path;
    execlp run_by_name;
    execle run_with_listed_variables;
}

/// These pass on the process's own variables, and can be given no others. So a process that has put itself where the
/// shell cannot load our library loses it from its variables for good.
fn before_shell() {
    children::before_birth();
    // SAFETY: the path is a string, the variables are glibc's, and the copy is never freed.
    unsafe {
        if let Some(copy) = cleaned(Target::Path(c"/bin/sh".as_ptr() as usize), environment::current()) {
            environment::replace(copy.leak().cast());
        }
    }
}

hook!("system", |real, command| {
    before_shell();
    let status = children::join(call_of!("system"), || call!(real, command), |_| Some(children::SHELL));
    // With no command, the result only says whether there is a shell.
    if command != 0 {
        children::note_status(children::SHELL, status as i32);
    }
    status
});

hook!("popen", |real, command, mode| {
    before_shell();
    call!(real, command, mode)
});
