/* Prints the nanoseconds of a lock and an unlock that nobody waits for, in a process that has had threads. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { ROUNDS = 5000000 };

static void *idle(void *nothing) { return nothing; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    pthread_join(thread, NULL);
    const double start = now();
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
    printf("%f\n", (now() - start) / ROUNDS);
    return 0;
}
