/* A producer keeps a consumer waiting, in states that modules/examples/pool.xml names. */
#include "tracemill.h"
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

enum { JOBS = 8, STARVES = 0x201, TAKES_JOB, ENDS_JOB, PRODUCES, HANDS_OVER };

static sem_t jobs;

static void note(uint32_t code) {
    const uint64_t queue = 1;
    tracemill_event(code, &queue, sizeof queue);
}

static void *consume(void *unused) {
    for (int job = 0; job < JOBS; job++) {
        note(STARVES);
        sem_wait(&jobs);
        note(TAKES_JOB);
        usleep(3000);
        note(ENDS_JOB);
    }
    return unused;
}

int main(void) {
    pthread_t consumer;
    sem_init(&jobs, 0, 0);
    pthread_create(&consumer, NULL, consume, NULL);
    for (int job = 0; job < JOBS; job++) {
        note(PRODUCES);
#ifdef COMPUTES
        for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) {
        }
#else
        usleep(60000);
#endif
        note(HANDS_OVER);
        sem_post(&jobs);
    }
    return pthread_join(consumer, NULL);
}
