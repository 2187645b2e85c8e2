//! What rocprofv3's categories and the variables of launchers tell.

use crate::profile::{Role, names};
use serde_json::Value as Json;

/// A launcher may run inside another, so the innermost comes first. Each has a rank and a size.
const RANK_VARIABLES: [[&str; 2]; 4] = [
    ["RANK", "WORLD_SIZE"],
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"],
    ["PMI_RANK", "PMI_SIZE"],
    ["SLURM_PROCID", "SLURM_NTASKS"],
];

/// The rank and the size of the job, from a process's environment.
pub fn rank_and_size(environment: &str) -> Option<(u32, Option<u32>)> {
    let variables: Json = serde_json::from_str(environment).ok()?;
    let number = |name: &str| match &variables[name] {
        Json::String(text) => text.trim().parse().ok(),
        other => u32::try_from(other.as_u64()?).ok(),
    };
    RANK_VARIABLES.into_iter().find_map(|[rank, size]| Some((number(rank)?, number(size))))
}

/// A text in a column of JSON.
pub fn member(json: &str, key: &str) -> Option<String> {
    let value: Json = serde_json::from_str(json).ok()?;
    value[key].as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// The database and the Perfetto trace spell a category differently: `HIP_RUNTIME_API_EXT`, `hip_api`.
pub fn role_of_region(category: &str, name: &str, correlation: Option<u64>) -> Role {
    let family = category.split('_').next().unwrap_or_default().to_ascii_lowercase();
    match family.as_str() {
        "hip" | "hsa" => names::role_of_call(name, correlation),
        "rccl" | "rocdecode" | "rocjpeg" => Role::Runtime,
        _ => names::role_of_range(name),
    }
}

pub fn copy_name(kind: &str) -> &'static str {
    match kind.trim_start_matches("MEMORY_COPY_") {
        "HOST_TO_DEVICE" => "Memcpy HtoD",
        "DEVICE_TO_HOST" => "Memcpy DtoH",
        "DEVICE_TO_DEVICE" => "Memcpy DtoD",
        "HOST_TO_HOST" => "Memcpy HtoH",
        _ => "Memcpy",
    }
}
