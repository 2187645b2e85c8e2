/* Prints the nanoseconds of a call that does not block. The argument names it. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 50000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int count, char **arguments) {
    int word = 0, ends[2];
    char byte = 0;
    if (count != 2 || pipe(ends) != 0)
        return 2;
    const int is_futex = strncmp(arguments[1], "futex", 5) == 0;
    const int operation = strcmp(arguments[1], "futex-wake") == 0 ? FUTEX_WAKE_PRIVATE : FUTEX_WAIT_PRIVATE;
    if (strcmp(arguments[1], "file") == 0)
        ends[0] = ends[1] = open("/dev/zero", O_RDWR);
    const double start = now();
    for (int round = 0; round < ROUNDS; round++) {
        if (is_futex) {
            syscall(SYS_futex, &word, operation, 1, NULL, NULL, 0);
        } else if (round % 2 == 0 ? write(ends[1], &byte, 1) != 1 : read(ends[0], &byte, 1) != 1) {
            return 1;
        }
    }
    printf("%f\n", (now() - start) / ROUNDS);
    return 0;
}
