//! The built-in modules of tracemill.
