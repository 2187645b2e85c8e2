//! What OpenCL's numbers are called.

use std::borrow::Cow;

const NDRANGE_KERNEL: u64 = 0x11f0;
const GL_FENCE_SYNC_OBJECT_KHR: u64 = 0x200d;
const ACQUIRE_DX9_MEDIA_SURFACES_KHR: u64 = 0x202b;
const ACQUIRE_D3D10_OBJECTS_KHR: u64 = 0x4017;
const ACQUIRE_D3D11_OBJECTS_KHR: u64 = 0x4020;

/// Runs of command types, each from its first code.
const COMMAND_TYPES: [(u64, &str); 5] = [
    (
        NDRANGE_KERNEL,
        "NDRANGE_KERNEL TASK NATIVE_KERNEL READ_BUFFER WRITE_BUFFER COPY_BUFFER READ_IMAGE WRITE_IMAGE \
         COPY_IMAGE COPY_IMAGE_TO_BUFFER COPY_BUFFER_TO_IMAGE MAP_BUFFER MAP_IMAGE UNMAP_MEM_OBJECT MARKER \
         ACQUIRE_GL_OBJECTS RELEASE_GL_OBJECTS READ_BUFFER_RECT WRITE_BUFFER_RECT COPY_BUFFER_RECT USER BARRIER \
         MIGRATE_MEM_OBJECTS FILL_BUFFER FILL_IMAGE SVM_FREE SVM_MEMCPY SVM_MEMFILL SVM_MAP SVM_UNMAP SVM_MIGRATE_MEM",
    ),
    (GL_FENCE_SYNC_OBJECT_KHR, "GL_FENCE_SYNC_OBJECT_KHR"),
    (
        ACQUIRE_DX9_MEDIA_SURFACES_KHR,
        "ACQUIRE_DX9_MEDIA_SURFACES_KHR RELEASE_DX9_MEDIA_SURFACES_KHR ACQUIRE_EGL_OBJECTS_KHR \
         RELEASE_EGL_OBJECTS_KHR EGL_FENCE_SYNC_OBJECT_KHR",
    ),
    (ACQUIRE_D3D10_OBJECTS_KHR, "ACQUIRE_D3D10_OBJECTS_KHR RELEASE_D3D10_OBJECTS_KHR"),
    (ACQUIRE_D3D11_OBJECTS_KHR, "ACQUIRE_D3D11_OBJECTS_KHR RELEASE_D3D11_OBJECTS_KHR"),
];

pub fn command_type(code: u64) -> Cow<'static, str> {
    let in_run =
        |&(first, names): &(u64, &'static str)| names.split(' ').nth(code.checked_sub(first)?.try_into().ok()?);
    COMMAND_TYPES.iter().find_map(in_run).map_or_else(|| format!("COMMAND_{code:#x}").into(), Cow::from)
}

/// The function in a slot of the dispatch table, and whether it waits for a device.
pub fn host_call(slot: u64) -> (&'static str, bool) {
    match slot {
        30 => ("clBuildProgram", false),
        98 => ("clCompileProgram", false),
        99 => ("clLinkProgram", false),
        41 => ("clWaitForEvents", true),
        47 => ("clFinish", true),
        48 => ("clEnqueueReadBuffer", true),
        49 => ("clEnqueueWriteBuffer", true),
        51 => ("clEnqueueReadImage", true),
        52 => ("clEnqueueWriteImage", true),
        56 => ("clEnqueueMapBuffer", true),
        57 => ("clEnqueueMapImage", true),
        86 => ("clEnqueueReadBufferRect", true),
        87 => ("clEnqueueWriteBufferRect", true),
        129 => ("clEnqueueSVMMemcpy", true),
        131 => ("clEnqueueSVMMap", true),
        _ => ("OpenCL call", true),
    }
}
