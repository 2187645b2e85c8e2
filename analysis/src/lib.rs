//! The statistics of tracemill.
