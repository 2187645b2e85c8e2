/* Programs that use known amounts of the machine. The argument picks one. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define RETURN_HERE __asm__ volatile("")
enum { MEBIBYTE = 1 << 20, PAGES = 128, ROUNDS = 2000 };

static _Thread_local volatile double sink;

static void burn(long turns) {
    for (long i = 0; i < turns; i++) sink = sink + 1;
}

FUNCTION void before(void) { burn(60000); RETURN_HERE; }
FUNCTION void after(void) { burn(60001); RETURN_HERE; }

FUNCTION void touch(volatile char *memory, long page) {
    for (int i = 0; i < PAGES; i++) memory[i * page] = 1;
}

FUNCTION void give_back(char *memory, long page) {
    madvise(memory, PAGES * page, MADV_DONTNEED);
    RETURN_HERE;
}

/* Each function takes far less than a tick, and only one of them takes page faults. */
static void faults(void) {
    long page = sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < ROUNDS; round++) {
        before();
        touch(memory, page);
        after();
        give_back(memory, page);
    }
}

/* Writes 6 MiB of files and reads 6, in several ways. What goes to a pipe or to /dev/null is no file I/O. */
static void files(void) {
    static char block[MEBIBYTE];
    int file = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600), ends[2];
    long moved = 0;
    for (int i = 0; i < 3; i++) moved += write(file, block, MEBIBYTE);
    moved += pwrite(file, block, MEBIBYTE, 0) + pread(file, block, MEBIBYTE, 0);
    lseek(file, 0, SEEK_SET);
    for (int i = 0; i < 2; i++) moved += read(file, block, MEBIBYTE);
    int void_file = open("/dev/null", O_WRONLY);
    moved += sendfile(void_file, file, NULL, MEBIBYTE);
    close(void_file);
    close(file);
    if (pipe(ends) != 0) exit(1);
    for (int i = 0; i < 1000; i++) {
        if (write(ends[1], block, 1000) != 1000 || read(ends[0], block, 1000) != 1000) exit(1);
    }
    FILE *stream = fopen("text", "w+");
    if (!stream) exit(1);
    for (int i = 0; i < 2 * MEBIBYTE / 16; i++) moved += fprintf(stream, "%15d\n", i);
    rewind(stream);
    while (fgets(block, 100, stream)) moved += strlen(block);
    fclose(stream);
    if (moved != 12 * MEBIBYTE) exit(1);
}

static void work_for(long milliseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        burn(20000);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}

static void leak(void) {
    for (int i = 0; i < 100; i++) {
        char *memory = mmap(NULL, MEBIBYTE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(memory, 1, MEBIBYTE);
        work_for(5);
    }
}

static void *worker(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    work_for(300);
    return unused;
}

/* Two threads on one CPU, which it prints. */
static void bound(void) {
    cpu_set_t set;
    int cpu = sched_getcpu();
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0) exit(1);
    printf("%d", cpu);
    pthread_t other;
    pthread_create(&other, NULL, worker, NULL);
    work_for(300);
    pthread_join(other, NULL);
}

int main(int count, char **arguments) {
#define CASE(name) if (count > 1 && strcmp(arguments[1], #name) == 0) name()
    CASE(faults);
    CASE(files);
    CASE(leak);
    CASE(bound);
    return 0;
}
