/* In most cases, `slow` keeps another thread waiting for 200 ms. The status is 0 if all calls gave what they should. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER, other = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t meeting;
static sem_t tokens;
static _Atomic int ready, done, helpers;
static const char *mode;

#define IS(name) !strcmp(mode, name)
#define REQUIRE(holds) ((holds) ? (void)0 : exit(__LINE__))

static void slow(void) {
    ready = 1;
    const clock_t began = clock();
    while (IS("background") && clock() - began < CLOCKS_PER_SEC / 2) continue;
    usleep(200000);
}

static void until_ready(void) {
    while (!ready) usleep(100);
}

static struct timespec in_milliseconds(long count) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += count * 1000000;
    return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static int wait_a_little(void) {
    struct timespec deadline = in_milliseconds(20);
    return pthread_cond_timedwait(&changed, &ledger, &deadline);
}

/* The part of the thread that is waited for. */
static void *culprit(void *nothing) {
    if (IS("mutex") || IS("timeout") || IS("deadlock")) pthread_mutex_lock(&ledger);
    if (IS("writer")) pthread_rwlock_wrlock(&table);
    if (IS("reader")) pthread_rwlock_rdlock(&table);
    slow();
    if (IS("deadlock")) pthread_mutex_lock(&other);
    if (IS("mutex") || IS("timeout")) pthread_mutex_unlock(&ledger);
    if (IS("writer") || IS("reader")) pthread_rwlock_unlock(&table);
    if (IS("semaphore")) sem_post(&tokens);
    if (IS("barrier")) pthread_barrier_wait(&meeting);
    if (IS("condition") || IS("retries")) {
        pthread_mutex_lock(&ledger);
        done = 1;
        pthread_cond_signal(&changed);
        pthread_mutex_unlock(&ledger);
    }
    return nothing;
}

static void wait_for_culprit(void) {
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    if (IS("deadlock")) pthread_mutex_lock(&other), alarm(1);
    pthread_create(&thread, NULL, culprit, NULL);
    until_ready();
    const struct timespec soon = in_milliseconds(150);
    if (IS("mutex") || IS("deadlock")) REQUIRE(pthread_mutex_lock(&ledger) == 0);
    if (IS("timeout")) pthread_mutex_timedlock(&ledger, &soon);
    if (IS("writer")) REQUIRE(pthread_rwlock_rdlock(&table) == 0);
    if (IS("reader")) REQUIRE(pthread_rwlock_wrlock(&table) == 0);
    if (IS("semaphore")) REQUIRE(sem_wait(&tokens) == 0);
    if (IS("barrier")) pthread_barrier_wait(&meeting);
    if (IS("condition") || IS("retries")) {
        pthread_mutex_lock(&ledger);
        while (!done) IS("retries") ? wait_a_little() : pthread_cond_wait(&changed, &ledger);
    }
    pthread_join(thread, NULL);
}

static void *idle_worker(void *nothing) {
    helpers++;
    sem_wait(&tokens);
    return nothing;
}

static void *watchdog(void *nothing) {
    helpers++;
    pthread_mutex_lock(&ledger);
    for (int i = 0; i < 3; i++) wait_a_little();
    pthread_mutex_unlock(&ledger);
    return nothing;
}

/* Threads that never wait for anything that the program does, beside two that do. */
static void background(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle_worker, NULL);
    pthread_create(&thread, NULL, watchdog, NULL);
    while (helpers < 2) usleep(100);
    wait_for_culprit();
}

static long turns;

static void *fighter(void *nothing) {
    for (int i = 0; i < 500000; i++) {
        pthread_mutex_lock(&ledger);
        turns++;
        pthread_mutex_unlock(&ledger);
    }
    return nothing;
}

static void fight(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, fighter, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    REQUIRE(turns == 2000000);
}

static void unlock(void *mutex) { done = pthread_mutex_unlock(mutex) == 0; }

static void *cancelled_in_wait(void *nothing) {
    pthread_mutex_lock(&other);
    pthread_cleanup_push(unlock, &other);
    for (ready = 1; ready;) pthread_cond_wait(&changed, &other);
    pthread_cleanup_pop(0);
    return nothing;
}

static void *cancelled_at_free_semaphore(void *nothing) {
    pthread_cancel(pthread_self());
    sem_wait(&tokens);
    return nothing;
}

static void *die_holding(void *mutex) {
    pthread_mutex_lock(mutex);
    pthread_exit(mutex);
}

static void *result_of(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    void *result;
    REQUIRE(pthread_create(&thread, NULL, routine, argument) == 0);
    if (routine == cancelled_in_wait) until_ready(), pthread_cancel(thread);
    REQUIRE(pthread_join(thread, &result) == 0);
    return result;
}

/* What POSIX says of odd calls still holds. */
static void results(void) {
    pthread_mutexattr_t attributes;
    pthread_mutex_t mutex;
    REQUIRE(result_of(cancelled_in_wait, NULL) == PTHREAD_CANCELED && done);
    sem_post(&tokens);
    REQUIRE(result_of(cancelled_at_free_semaphore, NULL) == PTHREAD_CANCELED);
    errno = EDOM;
    REQUIRE(sem_wait(&tokens) == 0 && errno == EDOM);
    const struct timespec past = {0, 0}, invalid = {0, -1};
    REQUIRE(sem_timedwait(&tokens, &past) == -1 && errno == ETIMEDOUT);
    REQUIRE(pthread_rwlock_timedrdlock(&table, &invalid) == EINVAL);
    REQUIRE(pthread_mutex_clocklock(&ledger, CLOCK_THREAD_CPUTIME_ID, &past) == EINVAL);
    REQUIRE(pthread_rwlock_wrlock(&table) == 0 && pthread_rwlock_rdlock(&table) == EDEADLK);

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&mutex, &attributes);
    REQUIRE(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_lock(&mutex) == EDEADLK && pthread_mutex_unlock(&mutex) == 0);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    REQUIRE(result_of(die_holding, &mutex) == &mutex);
    REQUIRE(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_unlock(&mutex) == 0);
    REQUIRE(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE && pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
}

int main(int count, char **arguments) {
    mode = arguments[count - 1];
    sem_init(&tokens, 0, 0);
    (IS("background") ? background : IS("fight") ? fight : IS("results") ? results : wait_for_culprit)();
    return 0;
}
