/* Built with -finstrument-functions. Each case does something that a recorder could break, and gives 0 if all is well. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define UNRECORDED __attribute__((no_instrument_function))

static volatile sig_atomic_t signals, done;
static long number;

static void step(void) {}
static void first_seen_late(void) {}

static void steps(long count) {
    for (long i = 0; i < count; i++) step();
}

static int children_failed(void) {
    int status, failed = 0;
    while (wait(&status) > 0) failed += status != 0;
    return failed;
}

/* Memory for a stack, above pages that cannot be touched. */
UNRECORDED static char *guarded(size_t size) {
    char *memory = mmap(NULL, size + 65536, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + 65536, size, PROT_READ | PROT_WRITE);
    return memory + 65536;
}

static void *in_thread(void *nothing) {
    steps(number);
    return nothing;
}

static int small_thread(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    return pthread_create(&thread, &attributes, in_thread, NULL) || pthread_join(thread, NULL);
}

static void step_in_handler(int signal) { steps(signal > 0 ? number : 0); }

UNRECORDED static int small_signal_stack(void) {
#ifdef _SC_MINSIGSTKSZ
    size_t size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 2048;
#else
    /* Before glibc 2.34 only the kernel says so, in entry 51, and an old kernel does not. */
    size_t size = (getauxval(51) ? getauxval(51) : SIGSTKSZ) + 2048;
#endif
    stack_t stack = {.ss_sp = guarded(size), .ss_size = size};
    struct sigaction action = {.sa_handler = step_in_handler, .sa_flags = SA_ONSTACK};
    return sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1);
}

UNRECORDED static void in_coroutine(void) {
    static sem_t never;
    static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
    const struct timespec past = {0, 0};
    pthread_mutex_lock(&held);
    pthread_mutex_timedlock(&held, &past);
    sem_init(&never, 0, 0);
    sem_timedwait(&never, &past);
    steps(number);
}

UNRECORDED static void *idle(void *nothing) { return nothing; }

/* Prints how much of a fresh stack the first events of a process use. */
UNRECORDED static int stack_use(void) {
    enum { SIZE = 65536, PAINT = 0x5a };
    static ucontext_t caller, coroutine;
    char *stack = memset(guarded(SIZE), PAINT, SIZE);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    swapcontext(&caller, &coroutine);
    int untouched = 0;
    while (stack[untouched] == PAINT) untouched++;
    printf("%d\n", SIZE - untouched);
    return 0;
}

UNRECORDED static int stack_use_with_threads(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, idle, NULL) || pthread_join(thread, NULL) || stack_use();
}

static sigjmp_buf out_of_handler;

static void jump_within(int signal) {
    jmp_buf here;
    if (!setjmp(here)) longjmp(here, signal);
    signals++;
}

static void jump_out(int signal) {
    signals++;
    siglongjmp(out_of_handler, signal);
}

static int steps_under_alarms(void (*handler)(int), int flags) {
    const struct itimerval often = {{0, 200}, {0, 200}}, never = {{0, 0}, {0, 0}};
    /* It lies above the frames that the signal interrupts. */
    char memory[65536];
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaltstack(&stack, NULL);
    sigaction(SIGALRM, &action, NULL);
    if (!sigsetjmp(out_of_handler, 1)) setitimer(ITIMER_REAL, &often, NULL);
    while (signals < 200) step();
    signal(SIGALRM, SIG_IGN);
    setitimer(ITIMER_REAL, &never, NULL);
    first_seen_late();
    return 0;
}

static int jumps_within_handler(void) { return steps_under_alarms(jump_within, 0); }
static int jumps_within_signal_stack(void) { return steps_under_alarms(jump_within, SA_ONSTACK); }
static int jumps_out_of_handler(void) { return steps_under_alarms(jump_out, 0); }

UNRECORDED static int hold_loader(struct dl_phdr_info *object, size_t size, void *nothing) {
    (void)object, (void)size, (void)nothing;
    signals = 1;
    while (!done) usleep(1000);
    return 1;
}

static void *in_loader(void *nothing) {
    dl_iterate_phdr(hold_loader, NULL);
    return nothing;
}

/* The child inherits the loader's lock, held by a thread that it does not have. */
static int fork_beside_loader(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, in_loader, NULL);
    while (!signals) usleep(1000);
    if (fork() == 0) {
        alarm(20);
        first_seen_late();
        _exit(0);
    }
    done = 1;
    return children_failed() || pthread_join(thread, NULL);
}

static void run_true(void) {
    execlp("true", "true", (char *)NULL);
    _exit(1);
}

static int vforks(void) {
    for (int i = 0; i < 3; i++) {
        if (vfork() == 0) run_true();
        if (children_failed()) return 1;
        steps(number);
    }
    first_seen_late();
    return 0;
}

/* No fork handler runs in this child. */
static int raw_fork(void) {
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        steps(7 * number);
        _exit(0);
    }
    steps(number);
    return children_failed();
}

static int no_descriptors(void) {
    struct rlimit few = {16, 16};
    setrlimit(RLIMIT_NOFILE, &few);
    while (open("/dev/null", O_RDONLY) >= 0) continue;
    umask(0777);
    if (fork() == 0) {
        first_seen_late();
        _exit(0);
    }
    errno = EDOM;
    steps(number);
    return errno != EDOM || children_failed();
}

static int holds_only(const char *path, const char *text) {
    char found[64] = "";
    int file = open(path, O_RDONLY);
    int same = read(file, found, sizeof found) == (ssize_t)strlen(text) && !strcmp(found, text);
    return close(file) == 0 && same;
}

/* A data file takes the place of the standard error, and then the recording runs out of room. */
static int data_on_stderr(void) {
    struct rlimit tiny = {64, 64};
    close(2);
    if (open("data", O_WRONLY | O_CREAT | O_TRUNC, 0644) != 2 || write(2, "data", 4) != 4) return 1;
    setrlimit(RLIMIT_FSIZE, &tiny);
    for (int i = 0; i < 5; i++) {
        if (fork() == 0) {
            step();
            _exit(0);
        }
    }
    return children_failed() || !holds_only("data", "data");
}

static void *step_then_finish(void *nothing) {
    steps(number);
    done = 1;
    return nothing;
}

/* One thread makes events while the other closes and opens descriptors. */
UNRECORDED static int descriptor_race(void) {
    pthread_t thread;
    for (int file = 3; file < 64; file++) close(file);
    pthread_create(&thread, NULL, step_then_finish, NULL);
    while (!done) {
        if (open("data", O_RDWR | O_CREAT, 0644) != 3 || write(3, "data", 4) != 4 || close(3) != 0) return 1;
    }
    return pthread_join(thread, NULL) || !holds_only("data", "data");
}

/* From here on, opening a file is fatal. */
static int sandboxed(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)) return 1;
    if (fork() == 0) _exit(small_thread());
    return small_thread() || children_failed();
}

static int fill_disk(void) {
    static char megabyte[1 << 20];
    steps(number);
    return write(open("disk/result", O_WRONLY | O_CREAT, 0644), megabyte, sizeof megabyte) != sizeof megabyte;
}

static void count_signal(int signal) { signals += signal > 0; }

/* Prints its id, and then the number of signals so far for each byte of its input. */
static int count_signals(void) {
    char byte;
    signal(SIGTERM, count_signal);
    signal(SIGRTMIN, count_signal);
    signal(SIGHUP, SIG_DFL); /* The tests may run under nohup. */
    dprintf(1, "%d\n", (int)getpid());
    while (read(0, &byte, 1) == 1) dprintf(1, "%d\n", (int)signals);
    return 0;
}

static int library_after_chdir(void) {
    void *library = dlopen("libsteps.so", RTLD_NOW);
    int (*run)(void);
    *(void **)&run = dlsym(library, "in_library");
    return chdir("/") || run();
}

int in_library(void) { return 0; }

static int late_start(void) {
    steps(number);
    return 0;
}

UNRECORDED int main(int count, char **arguments) {
#define CASE(name) {#name, name}
    static const struct {
        const char *name;
        int (*run)(void);
    } cases[] = {
        CASE(small_thread),         CASE(small_signal_stack),        CASE(stack_use),
        CASE(stack_use_with_threads), CASE(jumps_within_handler),    CASE(jumps_within_signal_stack),
        CASE(jumps_out_of_handler), CASE(fork_beside_loader),        CASE(vforks),
        CASE(raw_fork),             CASE(no_descriptors),            CASE(data_on_stderr),
        CASE(descriptor_race),      CASE(fill_disk),                 CASE(count_signals),
        CASE(library_after_chdir),  CASE(late_start),                CASE(sandboxed),
    };
    number = count > 2 ? atol(arguments[2]) : 1;
    if (!strcmp(arguments[1], "late_start")) usleep(200000);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(arguments[1], cases[i].name)) return cases[i].run();
    return 2;
}
