//! The process's variables and its name.

use core::ffi::{CStr, c_char};

/// Null, or a list of strings that a null pointer closes.
pub type Strings = *const *const c_char;

unsafe extern "C" {
    static program_invocation_short_name: *const c_char;
    static mut environ: Strings;
}

/// Null while the executable's `.preinit_array` runs.
pub fn current() -> Strings {
    // SAFETY: this only reads the pointer.
    unsafe { environ }
}

/// # Safety
/// The list is valid, and is never freed.
pub unsafe fn replace(variables: Strings) {
    // SAFETY: glibc lets a program assign to this.
    unsafe { environ = variables };
}

/// # Safety
/// The list is valid while the result is used.
pub unsafe fn entries<'a>(list: Strings) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: the caller's promise.
    (0..).map_while(move |index| unsafe {
        let entry = list.as_ref().map(|_| *list.add(index)).filter(|entry| !entry.is_null())?;
        Some(CStr::from_ptr(entry))
    })
}

/// The value in an entry, if that is of this variable.
pub fn value_in<'a>(entry: &'a CStr, name: &str) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

/// The value of a variable. Use it at once: the program may change its environment.
pub fn variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: glibc keeps the list valid.
    unsafe { entries(current()) }.find_map(|entry| value_in(entry, name))
}

/// The last part of the name that the program was started by.
pub fn program_name() -> &'static [u8] {
    // SAFETY: glibc points this at a string before any constructor runs.
    unsafe { CStr::from_ptr(program_invocation_short_name) }.to_bytes()
}
