/* In each case, one thread spends about 100 ms waiting for a dependence. */
#include <string.h>
#include <unistd.h>

static int token;
static volatile int started;

static void start_slow_task(void) {
#pragma omp task depend(out : token)
    {
        started = 1;
        usleep(100000);
    }
    while (!started) usleep(100);
}

int main(int count, char **arguments) {
    const char *mode = arguments[count - 1];
    if (!strcmp(mode, "doacross")) {
#pragma omp parallel for ordered(1) num_threads(2) schedule(static, 1)
        for (int i = 0; i < 2; i++) {
#pragma omp ordered depend(sink : i - 1)
            usleep(i == 0 ? 100000 : 1);
#pragma omp ordered depend(source)
        }
        return token;
    }
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        start_slow_task();
        if (!strcmp(mode, "taskwait")) {
#pragma omp taskwait depend(in : token)
        } else {
#pragma omp task depend(in : token) if (0)
            started = 0;
        }
    }
    return token;
}
