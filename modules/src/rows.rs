//! Reads back the rows of a module's table.

use tracemill_sdk::Value;

pub type Rows = Vec<Vec<Value>>;

pub fn unsigned(cell: &Value) -> Option<u64> {
    if let Value::Uint(number) = *cell { Some(number) } else { None }
}
