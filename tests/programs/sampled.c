/* Programs whose functions take known shares of the time. The argument picks one. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
/* Keeps a call from becoming a jump. */
#define RETURN_HERE __asm__ volatile("")

static _Thread_local volatile double sink;

/* A unit takes about a millisecond. */
INLINED void burn(long units) {
    for (long i = 0; i < units * 400000; i++) sink = sink + 1;
}

FUNCTION void heavy(void) { burn(300); }
FUNCTION void light(void) { burn(100); }

FUNCTION void step(void) {
    heavy();
    light();
    RETURN_HERE;
}

FUNCTION void contend(void) {
#pragma omp critical
    usleep(100000);
    RETURN_HERE;
}

FUNCTION void solve(void) {
#pragma omp parallel num_threads(2)
    {
        light();
#pragma omp barrier
        contend();
#pragma omp single nowait
#pragma omp task
        {
            light();
            RETURN_HERE;
        }
    }
    RETURN_HERE;
}

FUNCTION void nap(void) {
    usleep(30000);
    RETURN_HERE;
}

FUNCTION void load(void) {
    FILE *pipe = popen("sleep 0.05; echo", "r");
    char line[8];
    if (!fgets(line, sizeof line, pipe)) abort();
    pclose(pipe);
}

FUNCTION void short_calls(void) {
    FILE *file = fopen("/dev/null", "w");
    for (int i = 0; i < 20000; i++)
        if (write(fileno(file), "x", 1) != 1 || fwrite("xy", 2, 1, file) != 1) abort();
    fclose(file);
}

FUNCTION void block_unseen(void) {
    struct timespec time = {0, 200000000};
    burn(30);
    syscall(SYS_nanosleep, &time, NULL);
    burn(30);
}

FUNCTION void touch_pages(void) {
    size_t page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(0, 5000 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, 5000 * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < 5000; i++) memory[i * page] = 1;
}

FUNCTION void *worker(void *argument) {
    light();
    RETURN_HERE;
    return argument;
}

FUNCTION void *sleeper(void *argument) {
    while (usleep(5000) == 0) {
    }
    return argument;
}

FUNCTION void run_threads(void) {
    pthread_t threads[2];
    pthread_create(&threads[0], 0, sleeper, 0);
    pthread_create(&threads[1], 0, worker, 0);
    pthread_join(threads[1], 0);
    RETURN_HERE;
}

FUNCTION void tiny(void) { RETURN_HERE; }

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    if (!strcmp(name, "serial")) step();
    if (!strcmp(name, "openmp")) solve();
    if (!strcmp(name, "threads")) run_threads();
    if (!strcmp(name, "calls")) {
        nap();
        for (int i = 0; i < 100000; i++) tiny();
    }
    if (!strcmp(name, "blocking")) {
        nap();
        load();
        short_calls();
        block_unseen();
        touch_pages();
    }
    printf("%ld\n", (long)clock());
    return 0;
}
