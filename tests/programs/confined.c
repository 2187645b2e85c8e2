/* Programs that live near a limit, or put themselves under one. Each case prints how it fared. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **words;
static pthread_barrier_t gate;
static volatile int is_done, is_ready;

__attribute__((noinline)) void burn(void) {
    for (volatile long i = 0; i < 150000000; i++) continue;
}

static void *nothing(void *argument) { return argument; }

static void *pass_gate_twice(void *argument) {
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    return argument;
}

static int count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int letter; (letter = getc(maps)) != EOF;) count += letter == '\n';
    fclose(maps);
    return count;
}

/* Prints how many mappings it has with so many threads alive, and how many timers it then gets, up to 40. */
static void live_threads(void) {
    int count = atoi(words[0]), timers = 0;
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&gate, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], &small, pass_gate_twice, NULL)) exit(1);
    pthread_barrier_wait(&gate);
    for (timer_t timer; timers < 40 && timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0;) timers++;
    printf("%d %d\n", count_mappings(), timers);
    pthread_barrier_wait(&gate);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    free(threads);
}

static void short_threads(void) {
    for (int i = atoi(words[0]); i > 0; i--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL)) exit(1);
    }
}

/* Locks all that it has, and then uses most of what is left of a limit of 8 MiB. */
static void lock_memory(void) {
    printf("mlockall %d\n", mlockall(MCL_CURRENT | MCL_FUTURE) ? errno : 0);
    burn();
    printf("more %d\n", mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    static char variable;
    printf("locked %d\n", msync((void *)((size_t)&variable & ~(size_t)(getpagesize() - 1)), 1, MS_INVALIDATE) && errno == EBUSY);
}

#define IF_CALL(number, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, verdict)
#define FILTER(otherwise, ...) \
    {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), __VA_ARGS__, BPF_STMT(BPF_RET | BPF_K, otherwise)}

static void install(struct sock_filter *rules, size_t size, unsigned flags) {
    struct sock_fprog filter = {(unsigned short)(size / sizeof *rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)) exit(1);
}

static void *spin(void *argument) {
    is_ready = 1;
    while (!is_done) continue;
    return argument;
}

/* Every thread may only write and exit. */
static void strict_sandbox(void) {
    struct sock_filter rules[] =
        FILTER(SECCOMP_RET_KILL_PROCESS, IF_CALL(SYS_write, SECCOMP_RET_ALLOW), IF_CALL(SYS_exit_group, SECCOMP_RET_ALLOW));
    pthread_t other;
    pthread_create(&other, NULL, spin, NULL);
    while (!is_ready) usleep(1000);
    burn();
    install(rules, sizeof rules, SECCOMP_FILTER_FLAG_TSYNC);
    burn();
    exit(write(1, "done\n", 5) != 5);
}

static void handle(int number) { is_done = number; }

static void handler_in_sandbox(void) {
    struct sock_filter rules[] = FILTER(SECCOMP_RET_ALLOW, IF_CALL(SYS_rt_sigprocmask, SECCOMP_RET_KILL_PROCESS));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    install(rules, sizeof rules, 0);
    kill(getpid(), SIGUSR1);
    printf("handled %d\n", is_done);
}

static void run_in_sandbox(void) {
    struct sock_filter rules[] = FILTER(SECCOMP_RET_ALLOW, IF_CALL(SYS_timer_create, SECCOMP_RET_KILL_PROCESS));
    install(rules, sizeof rules, 0);
    execvp(words[0], words);
    exit(1);
}

static void pid_namespace(void) {
    pthread_t other;
    pthread_create(&other, NULL, spin, NULL);
    printf("unshare %d\n", unshare(CLONE_NEWPID));
    for (int i = 0; i < 500; i++) usleep(150);
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) exit(printf("the child is %d\n", (int)getpid()) < 0);
    printf("fork %d\n", child > 0 && wait(NULL) == child);
}

/* Generated code lies just after the mapping of a file that has been emptied, which is fatal to touch. */
static void code_after_file(void) {
#if defined(__x86_64__)
    static const unsigned char calls_second_argument[] = {0x50, 0xff, 0xd6, 0x58, 0xc3};
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int file = open("emptied", O_RDWR | O_CREAT, 0600), (*generated)(useconds_t, int (*)(useconds_t));
    if (ftruncate(file, 4096) || !mmap(pages, 4096, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) || ftruncate(file, 0)) exit(1);
    *(void **)&generated = memcpy(pages + 4096, calls_second_argument, sizeof calls_second_argument);
    generated(2000, usleep);
#endif
    puts("done");
}

static int hold_list(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)object, (void)size;
    return spin(argument) == argument;
}

static void *in_loader(void *argument) {
    dl_iterate_phdr(hold_list, argument);
    return argument;
}

/* Calls `run` of a library in a child that inherits the loader's lock, held by a thread that it does not have. */
static void late_library(void) {
    int (*run)(void);
    pthread_t other;
    *(void **)&run = dlsym(dlopen(words[0], RTLD_NOW), "run");
    pthread_create(&other, NULL, in_loader, NULL);
    while (!is_ready) usleep(1000);
    if (fork() == 0) {
        alarm(20);
        _exit(dprintf(1, "%d\n", run()) < 0);
    }
    is_done = 1;
    int status;
    printf("status %d\n", wait(&status) > 0 ? status : -1);
}

/* Runs a program, with the argument `a` and six more, in each way that glibc has. */
static void every_exec(void) {
    char *program = words[0], *list[] = {program, "a", "b", "c", "d", "e", "f", "g", NULL};
    for (int way = 0; way < 11; way++) {
        pid_t child = -1;
        if (way == 0) posix_spawn(&child, program, NULL, NULL, list, environ);
        if (way == 1) posix_spawnp(&child, program, NULL, NULL, list, environ);
        if (way > 1 && (child = fork()) == 0) {
            if (way == 2) execl(program, program, "a", "b", "c", "d", "e", "f", "g", (char *)NULL);
            if (way == 3) execlp(program, program, "a", "b", "c", "d", "e", "f", "g", (char *)NULL);
            if (way == 4) execle(program, program, "a", "b", "c", "d", "e", "f", "g", (char *)NULL, environ);
            if (way == 5) execv(program, list);
            if (way == 6) execvp(program, list);
            if (way == 7) execvpe(program, list, environ);
            if (way == 8) execve(program, list, environ);
            if (way == 9) fexecve(open(program, O_RDONLY), list, environ);
            if (way == 10) syscall(SYS_execve, program, list, environ);
            _exit(99);
        }
        int status = -1;
        waitpid(child, &status, 0);
        dprintf(1, "way %d: %d\n", way, status);
    }
    printf("missing: %d\n", execl("/no/such/program", "x", "1", "2", "3", "4", "5", "6", (char *)NULL) ? errno : 0);
}

static void shell_as_nobody(void) {
    if (chdir("/") || setgid(65534) || setuid(65534)) exit(1);
    printf("%d\n", system("echo shell"));
}

int main(int count, char **arguments) {
    words = arguments + 2;
#define CASE(name) if (count > 1 && !strcmp(arguments[1], #name)) name()
    CASE(live_threads);
    CASE(short_threads);
    CASE(lock_memory);
    CASE(strict_sandbox);
    CASE(handler_in_sandbox);
    CASE(run_in_sandbox);
    CASE(pid_namespace);
    CASE(code_after_file);
    CASE(late_library);
    CASE(every_exec);
    CASE(shell_as_nobody);
    return 0;
}
