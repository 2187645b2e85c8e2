/* fib TASKS: recursive tasks, divided as Fibonacci's numbers are, until there are about that many. */
#include <stdlib.h>

static void divide(long tasks) {
    if (tasks < 2)
        return;
    long larger = (tasks - 2) * 618 / 1000;
#pragma omp task
    divide(larger);
#pragma omp task
    divide(tasks - 2 - larger);
#pragma omp taskwait
}

int main(int argc, char **argv) {
    long tasks = argc > 1 ? atol(argv[1]) : 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    divide(tasks);
    return 0;
}
