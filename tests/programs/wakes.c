/* In each case the first thread waits while another thread or process runs `slow`. It prints the case's name at the end. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(holds) ((holds) ? (void)0 : exit(__LINE__ % 100 + 1))

static int ends[2];
static _Atomic int *word, other_word;
static char block[1 << 18];

__attribute__((noinline)) static void slow(void) {
    struct timespec used;
    do {
        for (volatile int step = 0; step < 100000; step++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec == 0 && used.tv_nsec < 200000000);
}

static void *in_own_thread(void *then) {
    pthread_setname_np(pthread_self(), "latecomer");
    slow();
    ((void (*)(void))then)();
    return NULL;
}

static void in_thread(void (*then)(void)) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, in_own_thread, (void *)then) == 0);
}

/* The child stays for a while, so that its end cannot pass for the wake. */
static void in_child(void (*then)(void)) {
    if (fork() != 0) return;
    slow();
    then();
    usleep(20000);
    _exit(0);
}

static long futex(_Atomic int *address, int operation, long value, long second, _Atomic int *target) {
    return syscall(SYS_futex, address, operation, value, second, target, 0);
}

static void await_word(int operation) {
    while (!*word) futex(word, operation, 0, 0, NULL);
}

static void wake_by(int operation) {
    *word = 1;
    futex(word, operation, 1, 0, NULL);
}

static void wake_private(void) { wake_by(FUTEX_WAKE_PRIVATE); }

static void wake_shared(void) { wake_by(FUTEX_WAKE); }

static void move_and_wake(void) {
    futex(word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 1, &other_word);
    *word = 1;
    futex(&other_word, FUTEX_WAKE_PRIVATE, 1, 0, NULL);
}

static void set_word(void) { *word = 1; }

static void post(void) { sem_post((sem_t *)word); }

static void write_byte(void) { REQUIRE(write(ends[1], "\n", 1) == 1); }

static void read_byte(void) { REQUIRE(read(ends[0], block, 1) == 1); }

static void drain(void) {
    for (size_t left = sizeof block; left > 0;) left -= (size_t)read(ends[0], block, left);
}

static void hang_up(void) { close(ends[1]); }

static void count_one(void) { eventfd_write(ends[0], 1); }

static void print_line(void) {
    FILE *file = fdopen(ends[1], "w");
    fprintf(file, "%d\n", 7);
    fflush(file);
}

static void nothing(void) {}

static void private_futex(void) { in_thread(wake_private), await_word(FUTEX_WAIT_PRIVATE); }

static void shared_futex(void) { in_child(wake_shared), await_word(FUTEX_WAIT); }

static void requeue(void) { in_thread(move_and_wake), await_word(FUTEX_WAIT_PRIVATE); }

static void yields(void) {
    in_thread(set_word);
    while (!*word) sched_yield();
}

static void shared_semaphore(void) {
    REQUIRE(sem_init((sem_t *)word, 1, 0) == 0);
    in_child(post);
    REQUIRE(sem_wait((sem_t *)word) == 0);
}

static void arrive(void) { pthread_barrier_wait((pthread_barrier_t *)word); }

static void shared_barrier(void) {
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    REQUIRE(pthread_barrier_init((pthread_barrier_t *)word, &attributes, 2) == 0);
    in_child(arrive);
    arrive();
}

static void shared_mutex(void) {
    pthread_mutex_t *mutex = (pthread_mutex_t *)word;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    REQUIRE(pthread_mutex_init(mutex, &attributes) == 0);
    if (fork() == 0) {
        pthread_mutex_lock(mutex);
        write_byte();
        slow();
        pthread_mutex_unlock(mutex);
        usleep(20000);
        _exit(0);
    }
    read_byte();
    REQUIRE(pthread_mutex_lock(mutex) == 0);
}

static void data(void) { in_child(write_byte), read_byte(); }

static void room(void) {
    in_child(drain);
    REQUIRE(write(ends[1], block, sizeof block) == sizeof block);
}

static void end_of_file(void) {
    in_child(hang_up);
    hang_up();
    REQUIRE(read(ends[0], block, 1) == 0);
}

static void socket_pair(void) {
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    in_child(write_byte);
    REQUIRE(recv(ends[0], block, 1, 0) == 1);
}

/* The address has no name, so the kernel chooses a free one. */
static void connected(void *address, socklen_t size, socklen_t size_for_bind) {
    const int family = *(sa_family_t *)address, listener = socket(family, SOCK_STREAM, 0);
    REQUIRE(bind(listener, address, size_for_bind) == 0 && listen(listener, 1) == 0);
    REQUIRE(getsockname(listener, address, &size) == 0);
    if (fork() == 0) {
        ends[1] = socket(family, SOCK_STREAM, 0);
        REQUIRE(connect(ends[1], address, size) == 0);
        slow();
        write_byte();
        usleep(20000);
        _exit(0);
    }
    ends[0] = accept(listener, NULL, NULL);
    read_byte();
}

static void unix_socket(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    connected(&address, sizeof address, sizeof(sa_family_t));
}

static void tcp(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    connected(&address, sizeof address, sizeof address);
}

static void event_counter(void) {
    eventfd_t count;
    ends[0] = eventfd(0, 0);
    in_thread(count_one);
    REQUIRE(read(ends[0], &count, sizeof count) == sizeof count);
}

static void polling(void) {
    in_child(write_byte);
    REQUIRE(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1) == 1);
}

static void selecting(void) {
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(ends[0], &readable);
    in_child(write_byte);
    REQUIRE(select(ends[0] + 1, &readable, NULL, NULL, NULL) == 1);
}

static void epolling(void) {
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = 0xfeed};
    const int set = epoll_create1(0);
    REQUIRE(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event) == 0);
    in_child(write_byte);
    REQUIRE(epoll_wait(set, &event, 1, -1) == 1 && event.data.u64 == 0xfeed);
}

static void formatted(void) {
    int number = 0;
    in_child(print_line);
    REQUIRE(fscanf(fdopen(ends[0], "r"), "%d", &number) == 1 && number == 7);
}

static void reaping(void) { in_child(nothing), wait(NULL); }

static void spawning(void) {
    pid_t child;
    REQUIRE(posix_spawn(&child, "./program", NULL, NULL, (char *[]){"program", "slow", NULL}, environ) == 0);
    REQUIRE(waitpid(child, NULL, 0) == child);
}

static void shell(void) { REQUIRE(system("./program slow") == 0); }

static void on_signal(int number) { (void)number; }

/* As `make` and some shells wait. */
static void suspended(void) {
    sigset_t child_signal, former;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, &former);
    signal(SIGCHLD, on_signal);
    in_child(nothing);
    sigsuspend(&former);
    REQUIRE(waitpid(-1, NULL, WNOHANG) > 0);
}

#define CASE(name) if (!strcmp(arguments[1], #name)) name()

int main(int count, char **arguments) {
    word = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(count == 2 && pipe(ends) == 0);
    if (!strcmp(arguments[1], "slow")) return slow(), 0;
    CASE(private_futex);
    CASE(shared_futex);
    CASE(requeue);
    CASE(yields);
    CASE(shared_semaphore);
    CASE(shared_barrier);
    CASE(shared_mutex);
    CASE(data);
    CASE(room);
    CASE(end_of_file);
    CASE(socket_pair);
    CASE(unix_socket);
    CASE(tcp);
    CASE(event_counter);
    CASE(polling);
    CASE(selecting);
    CASE(epolling);
    CASE(formatted);
    CASE(reaping);
    CASE(spawning);
    CASE(shell);
    CASE(suspended);
    while (wait(NULL) > 0) continue;
    puts(arguments[1]);
    return 0;
}
