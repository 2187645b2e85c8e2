// Prints where CPython keeps what the recorder reads, by the headers that it is compiled against.
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include <stddef.h>
#include <stdio.h>

#define SHOW(name, value) printf("%s %zu\n", name, (size_t)(value))

static void show_frames(void) {
#if PY_MINOR_VERSION <= 10
    SHOW("innermost_frame", offsetof(PyThreadState, frame));
    SHOW("frame_caller", offsetof(PyFrameObject, f_back));
    SHOW("frame_code", offsetof(PyFrameObject, f_code));
    SHOW("frame_instruction", offsetof(PyFrameObject, f_lasti));
#else
    SHOW("frame_caller", offsetof(_PyInterpreterFrame, previous));
#endif
#if PY_MINOR_VERSION == 10
    SHOW("cframe", offsetof(PyThreadState, cframe));
    SHOW("cframe_previous", offsetof(CFrame, previous));
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    SHOW("cframe", offsetof(PyThreadState, cframe));
    SHOW("cframe_previous", offsetof(_PyCFrame, previous));
    SHOW("innermost_frame", offsetof(_PyCFrame, current_frame));
    SHOW("frame_code", offsetof(_PyInterpreterFrame, f_code));
    SHOW("frame_instruction", offsetof(_PyInterpreterFrame, prev_instr));
#elif PY_MINOR_VERSION >= 13
    SHOW("innermost_frame", offsetof(PyThreadState, current_frame));
    SHOW("frame_code", offsetof(_PyInterpreterFrame, f_executable));
    SHOW("frame_instruction", offsetof(_PyInterpreterFrame, instr_ptr));
#endif
#if PY_MINOR_VERSION == 11
    SHOW("frame_entry", offsetof(_PyInterpreterFrame, is_entry));
#elif PY_MINOR_VERSION >= 12
    SHOW("frame_entry", offsetof(_PyInterpreterFrame, owner));
    SHOW("first_owner_of_entries", FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    SHOW("frame_copy", offsetof(_PyInterpreterFrame, tlbc_index));
    SHOW("code_copies", offsetof(PyCodeObject, co_tlbc));
#endif
}

static void show_code(void) {
    SHOW("code_file", offsetof(PyCodeObject, co_filename));
    SHOW("code_first_line", offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION == 9
    SHOW("code_lines", offsetof(PyCodeObject, co_lnotab));
#else
    SHOW("code_lines", offsetof(PyCodeObject, co_linetable));
#endif
#if PY_MINOR_VERSION <= 10
    SHOW("code_name", offsetof(PyCodeObject, co_name));
#else
    SHOW("code_name", offsetof(PyCodeObject, co_qualname));
    SHOW("bytecode", offsetof(PyCodeObject, co_code_adaptive));
#endif
#if PY_MINOR_VERSION >= 12
    SHOW("code_version", offsetof(PyCodeObject, co_version));
#endif
}

static void show_objects(void) {
    PyASCIIObject text = {0};
    unsigned state = 0;
    text.state.kind = 1;
    memcpy(&state, &text.state, sizeof state);
    SHOW("object_type", offsetof(PyObject, ob_type));
    SHOW("object_length", offsetof(PyVarObject, ob_size));
    SHOW("type_name", offsetof(PyTypeObject, tp_name));
    SHOW("bytes_content", offsetof(PyBytesObject, ob_sval));
    SHOW("text_hash", offsetof(PyASCIIObject, hash));
    SHOW("text_state", offsetof(PyASCIIObject, state));
    SHOW("text_width_bit", __builtin_ctz(state));
    SHOW("ascii_content", sizeof(PyASCIIObject));
    SHOW("wide_content", sizeof(PyCompactUnicodeObject));
}

int main(void) {
    SHOW("thread_id", offsetof(PyThreadState, thread_id));
#if PY_MINOR_VERSION >= 11
    SHOW("kernel_id", offsetof(PyThreadState, native_thread_id));
#endif
    show_frames();
    show_code();
    show_objects();
#if PY_MINOR_VERSION >= 13
    SHOW("told_thread_id", offsetof(_Py_DebugOffsets, thread_state.thread_id));
    SHOW("told_instruction", offsetof(_Py_DebugOffsets, interpreter_frame.instr_ptr));
    SHOW("told_bytecode", offsetof(_Py_DebugOffsets, code_object.co_code_adaptive));
#endif
    size_t condition = offsetof(struct _gil_runtime_state, cond);
    SHOW("gil_holder_before", condition - offsetof(struct _gil_runtime_state, last_holder));
    SHOW("gil_mutex", offsetof(struct _gil_runtime_state, mutex) - condition);
    SHOW("gil_hand_over", offsetof(struct _gil_runtime_state, switch_cond) - condition);
    return 0;
}
