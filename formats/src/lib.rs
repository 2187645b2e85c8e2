//! The file formats that tracemill reads and writes.
