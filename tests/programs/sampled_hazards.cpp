// What a program may be doing when a sample comes. Each case fails if it notices anything.
#include <aio.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define FUNCTION extern "C" __attribute__((noinline))

static thread_local volatile double sink;

FUNCTION void burn(long rounds) {
    for (long i = 0; i < rounds; i++) sink = sink + 1;
}

// Repeats a step on two threads, for some tens of the kernel's ticks.
template <class Step>
static int repeat(Step step) {
    std::atomic<int> failures{0};
    auto run = [&] {
        timespec used = {};
        for (; used.tv_sec == 0 && used.tv_nsec < 150000000; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
            for (int i = 0; i < 200; i++) failures += !step();
    };
    std::thread other(run);
    run();
    other.join();
    return failures != 0;
}

FUNCTION void throw_from(int depth) {
    std::string owned(100, 'x');
    if (depth == 0) throw std::runtime_error(owned);
    throw_from(depth - 1);
}

static int exceptions() {
    return repeat([] {
        try {
            throw_from(8);
        } catch (const std::runtime_error &) {
            return true;
        }
        return false;
    });
}

static int libraries() {
    return repeat([] {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        return library && dlclose(library) == 0;
    });
}

static int allocations() {
    return repeat([] {
        std::vector<std::string> texts(100, std::string(300, 'x'));
        errno = EDOM;
        burn(1000);
        return errno == EDOM && texts[99].size() == 300;
    });
}

static int jumps() {
    return repeat([] {
        jmp_buf back;
        if (!setjmp(back)) longjmp(back, 1);
        return true;
    });
}

static int coroutines() {
    return repeat([] {
        std::vector<char> stack(16384);
        ucontext_t outer, inner;
        getcontext(&inner);
        inner.uc_stack = {stack.data(), 0, stack.size()};
        inner.uc_link = &outer;
        makecontext(&inner, [] { burn(5000); }, 0);
        return swapcontext(&outer, &inner) == 0;
    });
}

static int sleeps() {
    return repeat([] {
        burn(20000);
        timespec pause = {0, 1000};
        return nanosleep(&pause, nullptr) == 0 && ppoll(nullptr, 0, &pause, nullptr) == 0;
    });
}

static bool succeeds(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

static int children() {
    burn(30000000);
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            burn(i * 200000);
            execl("/bin/true", "true", nullptr);
            _exit(1);
        }
        if (!succeeds(child)) return 1;
    }
    return 0;
}

static int blocked_signals() {
    sigset_t all, pending;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    burn(60000000);
    timespec none = {};
    sigpending(&pending);
    return !sigisemptyset(&pending) || sigtimedwait(&all, nullptr, &none) != -1;
}

static std::atomic<int> handled[NSIG];

static int own_handlers() {
    for (int number = 1; number < NSIG; number++) signal(number, SIG_DFL);
    burn(20000000);
    for (int number = SIGUSR1; number < NSIG; number++)
        if (number != SIGSEGV) signal(number, [](int which) { handled[which]++; });
    itimerval often = {{0, 1000}, {0, 1000}};
    setitimer(ITIMER_PROF, &often, nullptr);
    burn(40000000);
    raise(SIGURG);
    int others = 0;
    for (int number = 1; number < NSIG; number++) others += number == SIGPROF ? 0 : handled[number].load();
    return others != 1 || handled[SIGURG] != 1 || handled[SIGPROF] == 0;
}

static int work_in_handler() {
    signal(SIGUSR1, [](int) { burn(60000000); sink = 0; });
    return raise(SIGUSR1);
}

static int own_signal_stack() {
    static char memory[16384];
    stack_t ours = {memory + 8192, 0, 8192}, former;
    struct sigaction action = {}, seen;
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = [](int) { burn(20000000); };
    if (sigaltstack(&ours, &former) || former.ss_flags != SS_DISABLE || sigaction(SIGUSR1, &action, nullptr)) return 1;
    if (sigaction(SIGUSR1, nullptr, &seen) || memcmp(&seen.sa_mask, &action.sa_mask, 8)) return 2;
    raise(SIGUSR1);
    burn(40000000);
    return memcmp(memory, memory + 1, 8191) != 0;
}

static int small_stack() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    auto nearly_full = [](void *) -> void * {
        volatile char used[9000];
        for (volatile char &byte : used) byte = 0;
        burn(60000000);
        return used[0] ? &handled : nullptr;
    };
    pthread_t thread;
    void *result;
    return pthread_create(&thread, &attributes, nearly_full, nullptr) || pthread_join(thread, &result) || result;
}

// glibc needs the signal of the samples for this.
static int user_ids() {
    return repeat([] {
        burn(20000);
        return setuid(getuid()) == 0;
    });
}

static int cancellations() {
    burn(30000000);
    for (int i = 0; i < 100; i++) {
        auto forever = [](void *) -> void * {
            pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
            for (;;) burn(1000);
        };
        pthread_t thread;
        void *result;
        pthread_create(&thread, nullptr, forever, nullptr);
        usleep(50 * i);
        if (pthread_cancel(thread) || pthread_join(thread, &result) || result != PTHREAD_CANCELED) return 1;
    }
    return 0;
}

static int c11_threads() {
    thrd_t thread;
    int result;
    auto work = [](void *) { return burn(60000000), -7; };
    return thrd_create(&thread, work, nullptr) != thrd_success || thrd_join(thread, &result) || result != -7;
}

static int glibcs_own_threads() {
    char byte;
    aiocb request = {};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_buf = &byte;
    request.aio_nbytes = 1;
    const aiocb *list[] = {&request};
    if (aio_read(&request) || aio_suspend(list, 1, nullptr)) return 1;
    burn(60000000);
    return 0;
}

FUNCTION int recurse(int depth) {
    if (depth == 0) burn(60000000);
    int result = depth ? recurse(depth - 1) : 0;
    sink = result;
    return result;
}

static int deep_recursion() { return recurse(20000); }

int main(int, char **arguments) {
#define CASE(name) if (!strcmp(arguments[1], #name)) exit(name())
    CASE(exceptions);
    CASE(libraries);
    CASE(allocations);
    CASE(jumps);
    CASE(coroutines);
    CASE(sleeps);
    CASE(children);
    CASE(blocked_signals);
    CASE(own_handlers);
    CASE(work_in_handler);
    CASE(own_signal_stack);
    CASE(small_stack);
    CASE(user_ids);
    CASE(cancellations);
    CASE(c11_threads);
    CASE(glibcs_own_threads);
    CASE(deep_recursion);
    return 99;
}
