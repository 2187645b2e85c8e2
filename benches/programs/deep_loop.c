/* Computes at the end of 20 calls, and prints the seconds that it took. */
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        for (unsigned long i = 0, state = 1; i < 400; i++) sink = state = state * state + i;
    sink = depth;
}

int main(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 1000000; i++) descend(20);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%f\n", (end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}
