//! LiTL, the container of EZTrace 1: a chain of chunks for each thread, and many processes in an archive.

mod chunks;
mod cursor;
mod header;
mod reader;
#[cfg(test)]
mod tests;

use header::Body;
use std::sync::Arc;
use tracemill_model::{CodedProcess, EventReader, InputFile, ReadError};
use tracemill_sdk::Container;

/// Whether a file that begins like this is a LiTL trace.
pub fn recognize(head: &[u8]) -> bool {
    header::Variant::detect(head).is_some()
}

/// Whether it is a recording of ours, which has dashes where LiTL puts the host's name and the kernel's version.
pub fn recognize_own(head: &[u8]) -> bool {
    recognize(head) && head.get(8..).is_some_and(|uname| uname.starts_with(b"Linux - - - "))
}

/// Reads the headers and the tables of threads.
pub fn open(file: &InputFile) -> Result<Vec<Box<dyn CodedProcess>>, ReadError> {
    let bodies = header::read(file)?;
    file.pool().add_streams(bodies.iter().map(|body| 1 + body.threads.len()).sum());
    Ok(bodies.into_iter().map(|body| Box::new(Process(Arc::new(body))) as _).collect())
}

struct Process(Arc<Body>);

impl CodedProcess for Process {
    fn container(&self) -> Container {
        Container::Litl
    }

    fn file(&self) -> &InputFile {
        &self.0.file
    }

    fn host(&self) -> &str {
        &self.0.host
    }

    fn pid(&self) -> Option<u32> {
        None
    }

    fn symbol(&self, _address: u64) -> Option<&str> {
        None
    }

    fn read(&self) -> Box<dyn EventReader> {
        Box::new(reader::Reader::new(self.0.clone()))
    }
}
