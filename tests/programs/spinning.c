/* Loops that wait for another thread, and loops of work that look like them. Each runs for a set amount of its own
   thread's CPU time, so that it gets about as many samples on a busy machine as on an idle one. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline))
#define SIZE 4096

static volatile int stop;
static volatile long sink;
static unsigned next_ticket, now_serving;
static int lock_word;
static long shared_count;
static pthread_spinlock_t library_lock;
static int numbers[SIZE];
static struct node { struct node *next; } nodes[SIZE];
/* The compiler must not know how long the loops are. */
static volatile int size = SIZE;

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

APART void wait_on_flag(void) {
    while (!stop) {}
}

APART void wait_for_ticket(void) {
    unsigned mine = __atomic_fetch_add(&next_ticket, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&now_serving, __ATOMIC_ACQUIRE) != mine) {}
}

APART void wait_with_pause(void) {
    long turns = 0;
    while (!stop) {
        relax();
        turns++;
    }
    sink = turns;
}

APART void wait_with_time_out(void) {
    double end = seconds_on(CLOCK_MONOTONIC) + 600;
    while (!stop && seconds_on(CLOCK_MONOTONIC) < end) {}
}

APART int is_stopped(void) { return stop; }

APART void wait_through_call(void) {
    while (!is_stopped()) {}
}

APART void wait_in_library(void) {
    pthread_spin_lock(&library_lock);
    pthread_spin_unlock(&library_lock);
}

APART void work_counting(void) {
    long turns = 0;
    while (!stop) turns++;
    sink = turns;
}

/* It calls the same function as a loop that waits. */
APART void work_counting_through_call(void) {
    long turns = 0;
    while (!is_stopped()) turns++;
    sink = turns;
}

APART void work_searching(void) {
    while (!stop) {
        int count = size, at = 0;
        while (at < count && numbers[at] != -1) at++;
        sink = at;
    }
}

APART void work_chasing(void) {
    for (int at = 0; at + 1 < SIZE; at++) nodes[at].next = &nodes[at + 1];
    while (!stop) {
        const struct node *node = nodes;
        while (node->next) node = node->next;
        sink = node - nodes;
    }
}

APART void comb_sort(int *array, int count) {
    int gap = count, swapped = 1;
    while (gap > 1 || swapped) {
        if (gap > 1) gap = gap * 10 / 13;
        swapped = 0;
        for (int at = 0; at + gap < count; at++) {
            if (array[at] > array[at + gap]) {
                int larger = array[at];
                array[at] = array[at + gap];
                array[at + gap] = larger;
                swapped = 1;
            }
        }
    }
}

APART void work_sorting(void) {
    unsigned random = 1;
    while (!stop) {
        for (int at = 0; at < SIZE; at++) numbers[at] = (random = random * 1664525 + 1013904223) >> 8;
        comb_sort(numbers, size);
    }
}

APART void burn(double seconds) {
    double end = seconds_on(CLOCK_MONOTONIC) + seconds;
    while (seconds_on(CLOCK_MONOTONIC) < end) {}
}

APART void work_on_the_clock(void) {
    while (!stop) {
        burn(0.01);
        sink++;
    }
}

APART void count_to(int count) {
    for (volatile int at = 0; at < count; at++) {}
}

/* The outer loop alone would be one that waits. */
APART void work_between_looks(void) {
    int count = size * 100;
    while (!stop) count_to(count);
}

static void *contend(void *unused) {
    while (!stop) __atomic_fetch_add(&shared_count, 1, __ATOMIC_RELAXED);
    return unused;
}

APART void work_on_atomic_counter(void) {
    pthread_t rival;
    if (pthread_create(&rival, NULL, contend, NULL)) abort();
    while (!stop) {
        long old;
        do old = __atomic_load_n(&shared_count, __ATOMIC_RELAXED);
        while (!__atomic_compare_exchange_n(&shared_count, &old, old + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    }
    pthread_join(rival, NULL);
}

APART void work_under_free_lock(void) {
    while (!stop) {
        while (__atomic_exchange_n(&lock_word, 1, __ATOMIC_ACQUIRE)) relax();
        sink++;
        __atomic_store_n(&lock_word, 0, __ATOMIC_RELEASE);
    }
}

static void (*loop)(void);

static void *run_loop(void *unused) {
    loop();
    return unused;
}

static void run(void (*function)(void), double seconds) {
    const struct timespec nap = {0, 5000000};
    pthread_t thread;
    clockid_t clock;
    loop = function;
    stop = 0;
    now_serving = next_ticket++;
    pthread_spin_lock(&library_lock);
    if (pthread_create(&thread, NULL, run_loop, NULL) || pthread_getcpuclockid(thread, &clock)) abort();
    while (seconds_on(clock) < seconds) nanosleep(&nap, NULL);
    stop = 1;
    __atomic_fetch_add(&now_serving, 1, __ATOMIC_RELEASE);
    pthread_spin_unlock(&library_lock);
    pthread_join(thread, NULL);
}

#define CASE(name) run(name, seconds)

int main(int count, char **arguments) {
    double seconds = count > 1 ? atof(arguments[1]) : 0.2;
    pthread_spin_init(&library_lock, PTHREAD_PROCESS_PRIVATE);
    CASE(wait_on_flag);
    CASE(wait_for_ticket);
    CASE(wait_with_pause);
    CASE(wait_with_time_out);
    CASE(wait_through_call);
    CASE(wait_in_library);
    CASE(work_counting);
    CASE(work_counting_through_call);
    CASE(work_searching);
    CASE(work_chasing);
    CASE(work_sorting);
    CASE(work_on_the_clock);
    CASE(work_between_looks);
    CASE(work_on_atomic_counter);
    CASE(work_under_free_lock);
    return 0;
}
