//! FxT, the container of EZTrace up to 0.9 and of StarPU: one buffer that all threads share.

mod decode;
mod header;
mod reader;
#[cfg(test)]
mod tests;

use header::Header;
use std::sync::Arc;
use tracemill_model::{CodedProcess, EventReader, InputFile, ReadError};
use tracemill_sdk::Container;

/// Whether a file that begins like this is an FxT trace.
pub fn recognize(head: &[u8]) -> bool {
    header::byte_order(head).is_some()
}

/// Reads the header. An FxT file holds one process.
pub fn open(file: &InputFile) -> Result<Vec<Box<dyn CodedProcess>>, ReadError> {
    let header = Arc::new(Header::read(file)?);
    file.pool().add_streams(1);
    Ok(vec![Box::new(Process { file: file.clone(), header })])
}

struct Process {
    file: InputFile,
    header: Arc<Header>,
}

impl CodedProcess for Process {
    fn container(&self) -> Container {
        Container::Fxt
    }

    fn file(&self) -> &InputFile {
        &self.file
    }

    fn host(&self) -> &str {
        &self.header.host
    }

    fn pid(&self) -> Option<u32> {
        self.header.pid
    }

    fn symbol(&self, address: u64) -> Option<&str> {
        self.header.symbols.get(&address).map(String::as_str)
    }

    fn read(&self) -> Box<dyn EventReader> {
        Box::new(reader::Reader::new(self.file.clone(), self.header.clone()))
    }
}
