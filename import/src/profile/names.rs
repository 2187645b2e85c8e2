//! What the names of kernels, calls and annotations tell.

use super::{Role, Scope, Side};
use crate::roles;
use std::borrow::Cow;
use tracemill_sdk::{Class, Operation, Purpose};

/// A word of this length is the hash of a compiled graph.
const HASH_LENGTH: usize = 32;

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

/// The namespaces of libraries whose kernels exchange data between devices, and do nothing else.
fn is_of_exchange(kernel: &str) -> bool {
    const LIBRARIES: [&str; 6] = ["deep_ep::", "nvshmem", "rocshmem", "mscclpp", "oneccl", "pplx::"];
    let function = kernel.split(['<', '(']).next().unwrap_or(kernel);
    // DeepEP also works out locally which token goes where.
    LIBRARIES.iter().any(|library| function.contains(library)) && !function.contains("layout")
}

pub fn purpose_of_command(name: &str) -> Purpose {
    const COPIES: [&str; 4] = ["Memcpy", "Memset", "__amd_rocclr_copy", "__amd_rocclr_fill"];
    match name {
        _ if is_of_nccl(name) || is_of_exchange(name) => Purpose::Communication,
        _ if COPIES.iter().any(|start| name.starts_with(start)) => Purpose::Copy,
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

/// A call of CUDA, HIP, HSA, Level Zero or SYCL's runtime.
pub fn role_of_call(name: &str, correlation: Option<u64>) -> Role {
    const LAUNCHES: [&str; 7] =
        ["Launch", "Memcpy", "Memset", "Enqueue", "AppendMemory", "hsa_signal_store", "async_copy"];
    let waits = roles::by_name(name).0 == Class::Wait;
    match correlation {
        Some(launch) if LAUNCHES.iter().any(|word| name.contains(word)) => Role::Launch { launch, waits },
        call if waits => {
            let scopes = [("Stream", Scope::Stream), ("Queue", Scope::Stream), ("Event", Scope::Event)];
            let scope = scopes.into_iter().find(|(word, _)| name.contains(word));
            Role::DeviceWait { call, scope: scope.map_or(Scope::Device, |(_, scope)| scope) }
        }
        Some(call) if name.contains("StreamWaitEvent") => Role::StreamWaitsForEvent { call },
        _ => Role::Runtime,
    }
}

/// One of PyTorch's operators or annotations.
pub fn role_of_operator(name: &str) -> Role {
    if let Some(number) = name.strip_prefix("ProfilerStep#").and_then(|number| number.parse().ok()) {
        Role::Step(Some(number))
    } else if let Some(call) = name.strip_prefix("c10d::").filter(|call| operation(call) != Operation::Other) {
        Role::Enqueue(operation(call))
    } else if let Some(call) = name.strip_prefix("gloo:") {
        Role::HostCollective { operation: operation(call), collective: None }
    } else if name.starts_with("nccl:") && operation(name) != Operation::Other {
        Role::TakenByNccl
    } else if name.starts_with("autograd::engine::evaluate_function") {
        Role::Autograd
    } else {
        Role::Work
    }
}

/// A frame of `with_stack`.
pub fn role_of_python_function(name: &str) -> Role {
    match name.strip_prefix("<built-in ") {
        Some(function) => Role::BuiltIn { waits: function.starts_with("method wait ") },
        None => Role::Frame,
    }
}

/// The side of a message that `send`, `recv_`, `send 0->1` or `recv 1<-0` stands for.
pub fn side_of_message(call: &str) -> Option<Side> {
    let (direction, ranks) = call.split_once(' ').unwrap_or((call, ""));
    let is_send = match direction.trim_end_matches('_') {
        "send" => true,
        "recv" | "recv_any_source" | "recvAnySource" => false,
        _ => return None,
    };
    let (own, peer) = ranks.split_once(if is_send { "->" } else { "<-" }).unwrap_or_default();
    Some(Side { is_send, own: own.parse().ok(), peer: peer.parse().ok(), tag: None, bytes: 0 })
}

/// In bytes, by the name that the profiler gives to the type of a tensor, or that NCCL's arguments do. 0 if it is not known.
pub fn element_size(kind: &str) -> u64 {
    let kind = kind.trim_start_matches("c10::").to_ascii_lowercase();
    match kind.as_str() {
        "double" | "long" | "long int" | "complexfloat" | "complex<float>" => 8,
        "float" | "int" => 4,
        "half" | "bfloat16" | "short" | "short int" => 2,
        "byte" | "char" | "bool" | "unsigned char" | "signed char" => 1,
        _ => u64::from(kind.starts_with("float8")),
    }
}

/// What call paths call a slice. The number of a step and the hash of a compiled graph would give each step, or each rank,
/// paths of its own.
pub fn in_paths(name: &str) -> Cow<'_, str> {
    let is_hash = |word: &&str| {
        word.len() >= HASH_LENGTH && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    match name.split(' ').find(is_hash) {
        _ if name.starts_with("ProfilerStep#") => "ProfilerStep".into(),
        Some(hash) if name.contains("CompiledFxGraph") => name.replace(hash, "…").into(),
        _ => name.into(),
    }
}

pub fn role_of_class(class: Class) -> Role {
    match class {
        Class::Wait => Role::Wait,
        Class::Runtime => Role::Runtime,
        _ => Role::Work,
    }
}

/// An event of a host of XLA's.
pub fn role_of_xla_event(name: &str) -> Role {
    let is_wait = ["Wait: pending_threads", "SlinkyThreadPool::Await"].iter().any(|start| name.starts_with(start))
        || name.ends_with("(wait for completion)");
    match name {
        _ if ["block_until_ready", " try_to_block", "Acquire semaphore"].iter().any(|end| name.ends_with(end)) => {
            Role::DeviceWait { call: None, scope: Scope::Result }
        }
        _ if name.ends_with("Synchronize") => {
            Role::DeviceWait { call: None, scope: if name.contains("Stream") { Scope::Stream } else { Scope::Device } }
        }
        _ if name.starts_with('$') => Role::Frame,
        _ if is_wait => Role::Wait,
        _ => role_of_function(name),
    }
}

/// One that has a correlation id. TensorFlow names a launch after its kernel, and ROCm's tracer some after another call.
pub fn role_of_xla_call(name: &str, correlation: u64) -> Role {
    match role_of_call(name, Some(correlation)) {
        role @ (Role::DeviceWait { .. } | Role::Launch { .. }) => role,
        _ => Role::Launch { launch: correlation, waits: false },
    }
}

/// A range of NVTX or ROCTx.
pub fn role_of_range(name: &str) -> Role {
    match role_of_operator(name) {
        step @ Role::Step(_) => step,
        _ => role_of_function(name),
    }
}

/// Any other function.
pub fn role_of_function(name: &str) -> Role {
    if ["Thread.join ", "_thread.lock.acquire", "linux:schedule"].iter().any(|start| name.starts_with(start)) {
        return Role::Wait;
    }
    match roles::by_name(name) {
        (_, roles::Role::MpiInit) => Role::MpiInit,
        (_, roles::Role::MpiFinalize) => Role::MpiFinalize,
        (_, roles::Role::Barrier | roles::Role::TeamBarrier | roles::Role::ImplicitBarrier) => Role::Barrier(0),
        (class, _) => role_of_class(class),
    }
}
