//! The table of a run's processes.

use std::collections::HashMap;
use tracemill_sdk::{ProcessIdentity, Table, row};
use tracemill_timeline::Member;

pub const NAME: &str = "processes";

pub fn table(members: &[Member]) -> Table {
    let mut by_start = Vec::from_iter(members);
    by_start.sort_by_key(|member| member.info.first_time);
    // The system gives an id out again, and it stays the same after `exec`.
    let mut latest_with_id = HashMap::new();
    let mut rows = Vec::new();
    for Member { info, number, .. } in by_start {
        let identity = &info.identity;
        let parent = latest_with_id.get(&(&info.host, identity.parent_id)).copied().filter(|_| identity.parent_id != 0);
        latest_with_id.insert((&info.host, identity.id), *number);
        let command = [&identity.command, &info.label].into_iter().find(|name| !name.is_empty());
        let ProcessIdentity { peak_bytes, read_bytes, written_bytes, .. } = *identity;
        rows.push((*number, row![*number, command.map(String::as_str), parent, peak_bytes, read_bytes, written_bytes]));
    }
    rows.sort_unstable_by_key(|&(number, _)| number);
    let columns = ["process", "command", "parent", "peak_bytes", "read_bytes", "written_bytes"];
    let mut table = Table::new(NAME, "Processes", &columns);
    table.rows = rows.into_iter().map(|(_, row)| row).collect();
    table
}
