//! The first line: `#Paraver (DATE):END_ns:NODES(CPUS,…):APPLICATIONS:TASKS(THREADS:NODE,…),COMMUNICATORS`.

use tracemill_model::limits;

pub struct Header {
    /// Of one unit of the file's times.
    pub nanos: u64,
    pub end: u64,
    /// By application.
    pub tasks: Vec<Vec<Task>>,
}

#[derive(Clone, Copy)]
pub struct Task {
    pub threads: u32,
    pub node: u32,
}

fn end_and_unit(text: &str) -> Option<(u64, u64)> {
    let (end, unit) = text.trim().split_once('_').unwrap_or((text.trim(), "us"));
    let nanos = match unit.to_ascii_lowercase().as_str() {
        "ns" => 1,
        "us" => 1000,
        "ms" => 1_000_000,
        _ => return None,
    };
    Some((end.parse::<u64>().ok()?.checked_mul(nanos)?, nanos))
}

fn task(text: &str) -> Option<Task> {
    let (threads, node) = text.split_once(':')?;
    Some(Task { threads: threads.trim().parse().ok()?, node: node.trim().parse().ok()? })
}

impl Header {
    pub fn parse(line: &str) -> Result<Self, String> {
        let malformed = |part: &str| format!("the header's {part} cannot be read");
        // The date holds a colon.
        let (_, rest) = line.split_once("):").ok_or_else(|| malformed("date"))?;
        let mut parts = rest.splitn(4, ':');
        let (end, nanos) = parts.next().and_then(end_and_unit).ok_or_else(|| malformed("end, such as 1500_ns,"))?;
        let count: usize = parts
            .nth(1)
            .and_then(|count| count.trim().parse().ok())
            .ok_or_else(|| malformed("count of applications"))?;
        let mut lists = parts.next().unwrap_or_default().split_inclusive(')').filter(|list| list.ends_with(')'));
        let mut tasks = Vec::new();
        let mut locations = 0usize;
        for _ in 0..count {
            let (before, list) =
                lists.next().and_then(|list| list.split_once('(')).ok_or_else(|| malformed("list of tasks"))?;
            let own: Option<Vec<Task>> = list.trim_end_matches(')').split(',').map(task).collect();
            // The count of the previous application's communicators may come before that of the tasks.
            let stated = before.rsplit([':', ',']).next().and_then(|count| count.trim().parse().ok());
            let own = own.filter(|own| Some(own.len()) == stated).ok_or_else(|| malformed("list of tasks"))?;
            locations = own.iter().fold(locations, |sum, task| sum.saturating_add(1 + task.threads as usize));
            if locations > limits::LOCATIONS {
                return Err(format!("the trace passes the limit of {} locations", limits::LOCATIONS));
            }
            tasks.push(own);
        }
        Ok(Self { nanos, end, tasks })
    }
}
