//! The model and module interface of tracemill.
