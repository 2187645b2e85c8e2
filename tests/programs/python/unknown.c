// Has the symbols of a CPython from the future. With arguments, it runs those where `process_vm_readv` is fatal.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[512];

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int turn = 0; turn < 100000; turn++) {}
}

int main(int count, char **arguments) {
    if (count == 1) {
        _PyEval_EvalFrameDefault();
        return 0;
    }
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) return 1;
    execv(arguments[1], arguments + 1);
    return 1;
}
