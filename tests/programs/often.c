/* Constructs that fire very often, a known number of times. Most cases then make one thread wait 300 ms for `slow`. */
#include "tracemill.h"
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNRECORDED __attribute__((no_instrument_function))

static long times, total;
static volatile int has_begun;

__attribute__((noinline)) void slow(void) {
    has_begun = 1;
    usleep(300000);
    __asm__ volatile("");
}

UNRECORDED static void await_slow(void) {
    while (!has_begun) continue;
}

static void locks(void) {
    omp_lock_t shared;
    omp_init_lock(&shared);
#pragma omp parallel num_threads(2)
    {
        omp_lock_t own;
        omp_init_lock(&own);
        for (long i = 0; i < times / 2; i++) {
            omp_set_lock(&own);
            omp_unset_lock(&own);
        }
#pragma omp barrier
        if (omp_get_thread_num() == 1) await_slow();
        omp_set_lock(&shared);
        if (omp_get_thread_num() == 0) slow();
        omp_unset_lock(&shared);
    }
}

static void sections(void) {
    /* The recorder gives every address a new number after this, as it may when two threads meet one at once. */
#pragma omp parallel num_threads(1)
#pragma omp critical(tally)
    dlclose(dlopen("libresolv.so.2", RTLD_NOW));
#pragma omp parallel num_threads(2)
    {
        for (long i = 0; i < times / 2; i++) {
#pragma omp critical(tally)
            total++;
        }
#pragma omp barrier
        if (omp_get_thread_num() == 1) await_slow();
#pragma omp critical(tally)
        if (omp_get_thread_num() == 0) slow();
    }
}

__attribute__((noinline)) void small(void) {
    for (volatile int i = 0; i < 2000; i++) continue;
}

static void tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        for (long i = 0; i < times; i++) {
#pragma omp task
            {
                small();
#pragma omp atomic
                total++;
            }
        }
#pragma omp taskwait
#pragma omp task
        slow();
        await_slow();
#pragma omp taskwait
    }
}

static long fibonacci(long number) {
    long first = 0, second = 0;
    if (number < 2) return number;
#pragma omp task shared(first)
    first = fibonacci(number - 1);
#pragma omp task shared(second)
    second = fibonacci(number - 2);
#pragma omp taskwait
    return first + second;
}

static void recursion(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
    total = fibonacci(times);
}

static void loops(void) {
#pragma omp parallel num_threads(1)
    for (long i = 0; i < times; i++) {
#pragma omp for schedule(dynamic) nowait
        for (int j = 0; j < 2; j++) total++;
    }
}

static void barriers(void) {
#pragma omp parallel num_threads(1)
    for (long i = 0; i < times; i++) {
#pragma omp barrier
    }
}

__attribute__((noinline)) void inner(void) { total++; }
__attribute__((noinline)) void outer(void) { inner(); }
__attribute__((noinline)) void rare(void) { total++; }

static void calls(void) {
    for (long i = 0; i < times; i++) outer();
    rare();
    slow();
}

/* Each event has a kibibyte that cannot be compressed. */
UNRECORDED static void noise(void) {
    uint64_t words[128], state = 1;
    for (long i = 0; i < times; i++) {
        for (int j = 0; j < 128; j++) state ^= state << 13, state ^= state >> 7, words[j] = state ^= state << 17;
        tracemill_event(0x7000, words, sizeof words);
    }
}

UNRECORDED int main(int count, char **arguments) {
    times = count > 2 ? atol(arguments[2]) : 0;
#define CASE(name) if (!strcmp(arguments[1], #name)) name()
    CASE(locks);
    CASE(sections);
    CASE(tasks);
    CASE(recursion);
    CASE(loops);
    CASE(barriers);
    CASE(calls);
    CASE(noise);
    return printf("%ld\n", total) < 0;
}
