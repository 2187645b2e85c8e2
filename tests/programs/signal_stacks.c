/* What a program can see of its signal stacks, masks and handlers. Each case prints that, with samples or without. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_SIZE = 1 << 17, GUARD = 1 << 16, DISARMS = INT32_MIN };

static _Thread_local stack_t own_stack;
static _Thread_local sigjmp_buf way_out;
static volatile sig_atomic_t handled, misplaced;

/* Long enough for some tens of the kernel's ticks. */
__attribute__((noinline)) void burn(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 120000000);
}

static char *above_guard(size_t size) {
    char *memory = mmap(NULL, GUARD + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + GUARD, size, PROT_READ | PROT_WRITE);
    return memory + GUARD;
}

static void set_stack(char *start, size_t size, int flags) {
    own_stack = (stack_t){.ss_sp = start, .ss_size = size, .ss_flags = flags};
    if (sigaltstack(&own_stack, NULL)) perror("sigaltstack");
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags, int also_blocked) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK | flags};
    if (also_blocked) sigaddset(&action.sa_mask, also_blocked);
    sigaction(number, &action, NULL);
}

static int is_on_own_stack(const void *local) {
    return (uintptr_t)local - (uintptr_t)own_stack.ss_sp < own_stack.ss_size;
}

static unsigned long first_word(const sigset_t *set) {
    unsigned long word;
    memcpy(&word, set, sizeof word);
    return word;
}

static void print_stack(const char *what, stack_t stack) {
    printf("%s: %s, %zu bytes, flags %x\n", what, !stack.ss_sp ? "none" : stack.ss_sp == own_stack.ss_sp ? "mine" : "another",
           stack.ss_size, (unsigned)stack.ss_flags);
}

static void print_state(const char *where) {
    sigset_t mask;
    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaltstack(NULL, &stack);
    printf("%s: mask %lx, on my stack %d\n", where, first_word(&mask), is_on_own_stack(&mask));
    print_stack(where, stack);
}

static void print_action(int number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    const char *handler = action.sa_handler == SIG_DFL ? "default" : "mine";
    printf("action: %s, flags %x, mask %lx\n", handler, (unsigned)action.sa_flags, first_word(&action.sa_mask));
}

static void describe(int number, siginfo_t *information, void *context) {
    const ucontext_t *interrupted = context;
    printf("signal %d, %d: interrupted mask %lx\n", number, information->si_signo, first_word(&interrupted->uc_sigmask));
    stack_t saved = interrupted->uc_stack;
#if defined(__aarch64__)
    saved.ss_flags &= ~SS_ONSTACK; /* The emulator sets this where Linux does not. */
#endif
    print_stack("context", saved);
    print_state("handler");
}

static void describe_and_nest(int number, siginfo_t *information, void *context) {
    describe(number, information, context);
    /* A stack that disarms may be changed, and counts as a coroutine's, on which samples have no callers. */
    if (!own_stack.ss_flags) {
        printf("changing the stack: %d\n", sigaltstack(&own_stack, NULL) ? errno : 0);
        burn();
    }
    raise(SIGUSR2);
    print_state("after the inner one");
}

static void handlers(void) {
    handle(SIGUSR1, describe_and_nest, 0, SIGHUP);
    handle(SIGUSR2, describe, SA_NODEFER, SIGTERM);
    const int flags[] = {0, DISARMS};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        set_stack(above_guard(STACK_SIZE), STACK_SIZE, flags[i]);
        raise(SIGUSR1);
        print_state("afterwards");
    }
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    raise(SIGUSR2);
}

static void plain_handler(int number) { handled = number; }

static void actions(void) {
    set_stack(above_guard(STACK_SIZE), STACK_SIZE, 0);
    handle(SIGUSR1, describe, SA_RESETHAND, SIGHUP);
    print_action(SIGUSR1);
    raise(SIGUSR1);
    print_action(SIGUSR1);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = plain_handler, .sa_flags = SA_ONSTACK}, NULL);
    print_action(SIGUSR2);
    printf("signal gives my handler back: %d\n", signal(SIGUSR2, SIG_IGN) == plain_handler);
    const stack_t bad[] = {{.ss_sp = own_stack.ss_sp, .ss_size = 100}, {.ss_sp = own_stack.ss_sp, .ss_size = STACK_SIZE, .ss_flags = 64}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) printf("bad stack: %d\n", sigaltstack(&bad[i], NULL) ? errno : 0);
    printf("bad address: %d\n", sigaltstack((stack_t *)(above_guard(4096) - GUARD), NULL) ? errno : 0);
    print_state("afterwards");
    burn();
}

/* Both signals are pending when the call unblocks them. */
static void masked_waits(void) {
    sigset_t blocked, meanwhile;
    sigemptyset(&blocked), sigaddset(&blocked, SIGUSR1), sigaddset(&blocked, SIGUSR2), sigaddset(&blocked, SIGINT);
    sigemptyset(&meanwhile), sigaddset(&meanwhile, SIGHUP);
    set_stack(above_guard(STACK_SIZE), STACK_SIZE, 0);
    handle(SIGUSR1, describe, 0, 0);
    handle(SIGUSR2, describe, 0, 0);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    for (int call = 0; call < 4; call++) {
        struct epoll_event event;
        raise(SIGUSR1), raise(SIGUSR2);
        if (call == 0) sigsuspend(&meanwhile);
        if (call == 1) ppoll(NULL, 0, NULL, &meanwhile);
        if (call == 2) pselect(0, NULL, NULL, NULL, NULL, &meanwhile);
        if (call == 3) epoll_pwait(epoll_create1(0), &event, 1, -1, &meanwhile);
        print_state("afterwards");
    }
    burn();
}

/* No signal ever comes, so the program is free to use the memory again. */
static void *reuse_stack(void *memory) {
    set_stack(memory, STACK_SIZE, 0);
    burn();
    return NULL;
}

static void freed_stack(void) {
    char *memory = memset(above_guard(STACK_SIZE), 1, STACK_SIZE);
    pthread_t other;
    pthread_create(&other, NULL, reuse_stack, memory);
    reuse_stack(memory);
    pthread_join(other, NULL);
    long sum = 0;
    for (int i = 0; i < STACK_SIZE; i++) sum += memory[i] == 1;
    printf("%ld bytes are as they were\n", sum);
}

/* The stack claims more than it has, as Rust's does once a thread uses AMX. */
static void tight_stack(void) {
    set_stack(above_guard(4096) - 16384 + 256, 16384, 0);
    burn();
    puts("done");
}

static void use_much_stack(int number, siginfo_t *information, void *context) {
    volatile char buffer[2000000];
    (void)information, (void)context;
    for (size_t i = sizeof buffer; i--;) buffer[i] = (char)number;
    handled = buffer[0];
}

static void large_handler(void) {
    handle(SIGUSR1, use_much_stack, 0, 0);
    raise(SIGUSR1);
    printf("handled %d\n", (int)handled);
    burn();
}

static void jump_out(int number, siginfo_t *information, void *context) {
    (void)information, (void)context;
    printf("signal %d, on my stack %d\n", number, is_on_own_stack(&number));
    siglongjmp(way_out, 1);
}

__attribute__((noinline)) static int recurse(const volatile char *outer) {
    volatile char frame[1000] = {1};
    return handled ? 0 : recurse(frame) + *outer;
}

/* The signal stack lies above the thread's own, which a fortified jump checks. The mask is not restored. */
static void *overflow(void *memory) {
    set_stack(memory, STACK_SIZE, 0);
    if (!sigsetjmp(way_out, 0)) recurse("");
    print_state("afterwards");
    burn();
    sigset_t none;
    sigemptyset(&none);
    printf("ppoll %d, setgid %d\n", ppoll(NULL, 0, &(struct timespec){0, 1000000}, &none), setgid(getgid()));
    return NULL;
}

static void jumps(void) {
    char memory[STACK_SIZE];
    pthread_t thread;
    handle(SIGSEGV, jump_out, SA_NODEFER, 0);
    set_stack(above_guard(STACK_SIZE), STACK_SIZE, 0);
    if (!sigsetjmp(way_out, 0)) raise(SIGSEGV);
    pthread_create(&thread, NULL, overflow, memory);
    pthread_join(thread, NULL);
}

static void check_place(int number, siginfo_t *information, void *context) {
    volatile double disturbance = number;
    (void)information, (void)context;
    disturbance = disturbance * 1.5 + 7;
    misplaced |= !is_on_own_stack(&number);
    handled++;
}

/* Three signals come at the same ticks as the samples, while registers hold a sum. */
static void storm(void) {
    const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF}, timers[] = {ITIMER_REAL, ITIMER_VIRTUAL, ITIMER_PROF};
    set_stack(above_guard(STACK_SIZE), STACK_SIZE, 0);
    for (int i = 0; i < 3; i++) {
        handle(signals[i], check_place, SA_RESTART, 0);
        setitimer(timers[i], &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    }
    int wrong_sums = 0;
    while (handled < 600) {
        double sum = 0;
        for (int i = 0; i < 100000; i++) sum += i * 0.5;
        wrong_sums += sum != 2499975000.0;
    }
    printf("misplaced %d, wrong sums %d\n", (int)misplaced, wrong_sums);
    burn();
}

static void unprotect(int number, siginfo_t *information, void *context) {
    void *frames[64];
    int count = backtrace(frames, 64), reaches_main = 0;
    char **names = backtrace_symbols(frames, count);
    for (int i = 0; i < count; i++) reaches_main |= strstr(names[i], "(main+") != NULL;
    free(names);
    printf("signal %d, backtrace reaches main %d\n", number, reaches_main);
    mprotect(information->si_addr, 1, PROT_READ | PROT_WRITE);
    sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGHUP);
}

static void repair(void) {
    volatile char *page = above_guard(4096) - GUARD;
    set_stack(above_guard(STACK_SIZE), STACK_SIZE, 0);
    handle(SIGSEGV, unprotect, 0, 0);
    *page = 7;
    printf("stored %d\n", *page);
    print_state("afterwards");
    burn();
}

static void system_calls(void) {
    char *memory = memset(above_guard(STACK_SIZE), 1, STACK_SIZE);
    const unsigned long reset[4] = {0};
    for (int number = 1; number <= 64; number++) syscall(SYS_rt_sigaction, number, reset, NULL, 8);
    stack_t former;
    own_stack = (stack_t){.ss_sp = memory, .ss_size = STACK_SIZE};
    printf("%ld\n", syscall(SYS_sigaltstack, &own_stack, &former));
    print_stack("former", former);
    burn();
    printf("untouched %d\n", !memcmp(memory, memory + 1, STACK_SIZE - 1));
}

int main(int count, char **arguments) {
#define CASE(name) if (count > 1 && !strcmp(arguments[1], #name)) name()
    CASE(handlers);
    CASE(actions);
    CASE(masked_waits);
    CASE(freed_stack);
    CASE(tight_stack);
    CASE(large_handler);
    CASE(jumps);
    CASE(storm);
    CASE(repair);
    CASE(system_calls);
    return 0;
}
