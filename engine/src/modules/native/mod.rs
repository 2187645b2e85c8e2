//! Native plugins: shared libraries with the interface of `tracemill_module.h`.
#![allow(unsafe_code)]

mod host;
mod instance;
mod module;
mod reader;
mod writer;

pub use reader::ReaderPlugin;
pub use writer::WriterPlugin;

use super::{Entry, Loaded};
use anyhow::{Context, Result, bail, ensure};
use libloading::Library;
use std::path::Path;
use tracemill_sdk::abi::{self, Text};

const MODULE_ENTRY: &str = "tracemill_module_entry";
const READER_ENTRY: &str = "tracemill_reader_entry";
const WRITER_ENTRY: &str = "tracemill_writer_entry";
const MOST_STATE_BYTES: usize = 1 << 20;

pub fn load(path: &Path, content: &[u8]) -> Result<Loaded> {
    // Loading runs a library's constructors, so one that cannot be ours is never loaded.
    let mentions = |text: &str| memchr::memmem::find(content, text.as_bytes()).is_some();
    if ![MODULE_ENTRY, READER_ENTRY, WRITER_ENTRY].into_iter().any(mentions) {
        let named_so = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libeztrace"));
        if named_so || mentions("eztrace_convert") || mentions("libeztrace") {
            bail!(
                "it is one of EZTrace's own libraries, with no symbol {MODULE_ENTRY}; load the .tpl file that it was made from"
            );
        }
        bail!(
            "it has no symbol {MODULE_ENTRY}, {READER_ENTRY} or {WRITER_ENTRY}, so it is no tracemill plugin; other modules must end in .xml or .tpl"
        );
    }
    // SAFETY: the user asked for this library to be run. With a full path, no other is searched for.
    let library = unsafe { Library::new(std::path::absolute(path)?) }.context("cannot load it")?;
    // Never unloaded: destructors of its thread-locals may run at any later time.
    let library = Box::leak(Box::new(library));
    let origin = path.display().to_string();
    let mut loaded = Loaded::default();
    // SAFETY: the header gives each symbol its descriptor, and zero is valid for every field of those.
    unsafe {
        if let Some(raw) = descriptor(library, MODULE_ENTRY, "module")? {
            let entry = Entry::new(module::factory(raw)?, origin.clone());
            loaded.modules.push(Entry { needs_whole_run: !entry.description.is_divisible, ..entry });
        }
        if let Some(raw) = descriptor(library, READER_ENTRY, "reader")? {
            loaded.readers.push(ReaderPlugin::new(raw, &origin)?);
        }
        if let Some(raw) = descriptor(library, WRITER_ENTRY, "writer")? {
            loaded.writers.push(WriterPlugin::new(raw, &origin)?);
        }
    }
    let is_empty = loaded.modules.is_empty() && loaded.readers.is_empty() && loaded.writers.is_empty();
    ensure!(!is_empty, "it does not export the symbol {MODULE_ENTRY}, {READER_ENTRY} or {WRITER_ENTRY}");
    Ok(loaded)
}

/// # Safety
/// If the library has the symbol, that is a function which takes nothing, and returns null or a `T`
/// that starts with its major version and its size. All zeros are a valid `T`.
unsafe fn descriptor<T>(library: &Library, symbol: &str, what: &str) -> Result<Option<T>> {
    // SAFETY: the caller's promise.
    unsafe {
        let Ok(entry) = library.get::<unsafe extern "C" fn() -> *const T>(symbol.as_bytes()) else { return Ok(None) };
        let descriptor = entry();
        let &[major, size] =
            descriptor.cast::<[u32; 2]>().as_ref().with_context(|| format!("{symbol} gives no {what}"))?;
        ensure!(
            major == abi::MAJOR,
            "it is built for major version {major} of the module interface, and this is version {}",
            abi::MAJOR
        );
        Ok(Some(abi::read_sized(descriptor, size)))
    }
}

/// Only for the strings of a descriptor.
fn name_and_summary(name: Text, summary: Text) -> Result<(String, String)> {
    // SAFETY: the header requires them to last while the library is loaded.
    let [name, summary] = [name, summary].map(|text| unsafe { abi::from_c(text) }.into_owned());
    ensure!(!name.is_empty(), "its descriptor has no name");
    Ok((name, summary))
}
