// Traps after every instruction of the calling thread, and begins a wait there, for which the recorder walks the stack.
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <ucontext.h>

#define TRAP_FLAG 0x100

static sem_t semaphores[2];
static volatile sig_atomic_t steps, is_stepping;

static void on_trap(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = is_stepping ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
    // A second wait at one semaphore would only continue the first.
    const struct timespec long_ago = {-1, 0};
    sem_timedwait(&semaphores[steps++ % 2], &long_ago);
}

void start_stepping(void) {
    sem_init(&semaphores[0], 0, 0);
    sem_init(&semaphores[1], 0, 0);
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, 0);
    is_stepping = 1;
    raise(SIGTRAP);
}

int stop_stepping(void) {
    is_stepping = 0;
    return steps;
}
