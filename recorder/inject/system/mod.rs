//! The lowest layer: what the recorder needs of the kernel and the loader. It is safe in a signal handler, apart
//! from [`loader::locked`].

pub mod copies;
pub mod descriptors;
pub mod elf;
pub mod environment;
pub mod files;
pub mod limits;
pub mod loader;
pub mod lock;
pub mod maps;
pub mod memory;
pub mod per_thread;
pub mod signals;
pub mod sockets;
pub mod symbol;
pub mod sys;
