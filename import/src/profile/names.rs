//! What the names of kernels, calls and annotations tell.

use super::Role;
use crate::roles;
use tracemill_sdk::{Class, Operation, Purpose};

/// In any of its spellings: `_allgather_base`, `all_gather`, `AllGather_RING_LL`.
pub fn operation(name: &str) -> Operation {
    let letters = String::from_iter(name.chars().take(80).filter(char::is_ascii_alphabetic)).to_ascii_lowercase();
    let known = [
        ("allreduce", Operation::Allreduce),
        ("allgather", Operation::Allgather),
        ("reducescatter", Operation::ReduceScatter),
        ("alltoall", Operation::Alltoall),
        // NCCL runs an all-to-all under this name.
        ("sendrecv", Operation::Alltoall),
        ("barrier", Operation::Barrier),
        ("broadcast", Operation::Broadcast),
        ("reduce", Operation::Reduce),
        ("gather", Operation::Gather),
        ("scatter", Operation::Scatter),
    ];
    known.into_iter().find(|(word, _)| letters.contains(word)).map_or(Operation::Other, |(_, operation)| operation)
}

/// Whether no member can finish it before all have started.
pub fn needs_all_members(operation: Operation) -> bool {
    use Operation::*;
    matches!(operation, Allreduce | Allgather | ReduceScatter | Alltoall | Barrier)
}

fn is_of_nccl(kernel: &str) -> bool {
    ["nccl", "rccl", "mscclKernel"].iter().any(|start| kernel.trim_start_matches("void ").starts_with(start))
}

pub fn purpose_of_command(name: &str) -> Purpose {
    match name {
        _ if is_of_nccl(name) => Purpose::Communication,
        _ if name.starts_with("Memcpy") || name.starts_with("Memset") => Purpose::Copy,
        _ => Purpose::Compute,
    }
}

/// Inference servers have kernels of their own for an all-reduce. Those only count as communication once they match.
pub fn collective_of_kernel(name: &str) -> Option<Operation> {
    const OWN_ALL_REDUCES: [&str; 3] = ["multimem_all_reduce", "shot_all_reduce", "cross_device_reduce"];
    let function = name.split('<').next().unwrap_or(name);
    match is_of_nccl(name) {
        true => Some(operation(name)),
        false => OWN_ALL_REDUCES.iter().any(|word| function.contains(word)).then_some(Operation::Allreduce),
    }
}

/// A call of CUDA or HIP.
pub fn role_of_call(name: &str, correlation: Option<u64>) -> Role {
    let waits = roles::by_name(name).0 == Class::Wait;
    match correlation {
        Some(launch) if ["Launch", "Memcpy", "Memset"].iter().any(|word| name.contains(word)) => {
            Role::Launch { launch, waits }
        }
        call if waits => Role::DeviceWait { call },
        _ => Role::Runtime,
    }
}

/// One of PyTorch's operators or annotations.
pub fn role_of_operator(name: &str) -> Role {
    if let Some(number) = name.strip_prefix("ProfilerStep#").and_then(|number| number.parse().ok()) {
        Role::Step(number)
    } else if let Some(call) = name.strip_prefix("c10d::").filter(|call| operation(call) != Operation::Other) {
        Role::Enqueue(operation(call))
    } else if let Some(call) = name.strip_prefix("gloo:") {
        Role::HostCollective { operation: operation(call), collective: None }
    } else if name.starts_with("nccl:") && operation(name) != Operation::Other {
        Role::TakenByNccl
    } else {
        Role::Work
    }
}

pub fn role_of_class(class: Class) -> Role {
    match class {
        Class::Wait => Role::Wait,
        Class::Runtime => Role::Runtime,
        _ => Role::Work,
    }
}

/// Any other function.
pub fn role_of_function(name: &str) -> Role {
    match ["Thread.join ", "_thread.lock.acquire", "linux:schedule"].iter().any(|start| name.starts_with(start)) {
        true => Role::Wait,
        false => role_of_class(roles::by_name(name).0),
    }
}
