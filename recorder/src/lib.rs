//! The recorder behind tracemill record.
