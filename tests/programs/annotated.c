/* Every annotation that needs no OpenCL, from four threads. It is also valid C++. */
#include <pthread.h>
#include <stdio.h>

#include "tracemill.h"

TRACEMILL_TIMER(descent, "solver", "Descent", "Calls itself", NULL);
TRACEMILL_COUNTER(visits, "solver", "Visits", "Levels visited");
TRACEMILL_COUNTER(ignored, TRACEMILL_MAIN_LOOP, "Ignored", NULL);

static void descend(int levels) {
    tracemill_timer_start(&descent);
    tracemill_counter_add(&visits, 1);
    if (levels > 1) descend(levels - 1);
    tracemill_timer_stop(&descent);
}

static void *work(void *nothing) {
    for (int i = 0; i < 100; i++) descend(3);
    return nothing;
}

int main(void) {
    pthread_t threads[4];
    const int32_t payload[2] = {7, -1};
    const uint64_t before = tracemill_now();
    tracemill_title("Descents");
    tracemill_link("solver", TRACEMILL_MAIN_LOOP);
    descend(1);
    tracemill_reset("solver");
    tracemill_counter_add(&ignored, 9);
    tracemill_counter_zero(&ignored);
    tracemill_suspend("solver");
    tracemill_counter_add(&ignored, 5);
    tracemill_resume("solver");
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    tracemill_event(0x101, payload, sizeof payload);
    tracemill_event(0x544d0000, NULL, 0);
    printf("clock %s\n", before == 0 ? "off" : tracemill_now() > before ? "runs" : "stands");
    return 0;
}
