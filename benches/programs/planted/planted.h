/* What the programs of the scoreboard share. Each takes a case's name, and a factor for the time of its cause. */
#ifndef PLANTED_H
#define PLANTED_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double factor = 1;

/* About a microsecond of arithmetic for each unit, in the function that uses it. */
#define COMPUTE(units)                                                                                                 \
    do {                                                                                                               \
        double value = 1;                                                                                              \
        for (long step = (long)(380.0 * (units)); step > 0; step--)                                                    \
            value = value * 0.999 + 0.5;                                                                               \
        __asm__ volatile("" : : "g"(value));                                                                           \
    } while (0)

static void common(double units) { COMPUTE(units); }

static void planted(double units) { COMPUTE(units * factor); }

static void second(double units) { COMPUTE(units); }

static void planted_sleep(double microseconds) {
    struct timespec length = {0, (long)(1000 * microseconds * factor)};
    nanosleep(&length, NULL);
}

#define CALLEE(name) __attribute__((noipa)) static void name(double units) { COMPUTE(units); }
#define FIVE(each, prefix) each(prefix##1) each(prefix##2) each(prefix##3) each(prefix##4) each(prefix##5)
#define TWENTY(each) FIVE(each, part_a) FIVE(each, part_b) FIVE(each, part_c) FIVE(each, part_d)
#define CALL(name) name(units * factor / 20);
TWENTY(CALLEE)

static void planted_parts(double units) {
    TWENTY(CALL)
    /* With no tail call, the last part too is seen under this function. */
    __asm__ volatile("");
}

static const char *chosen;

static void choose(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s CASE FACTOR\n", argv[0]);
        exit(2);
    }
    chosen = argv[1];
    factor = atof(argv[2]);
}

static int is(const char *name) { return strcmp(chosen, name) == 0; }

/* The work of one member in one round, for the cases that every kind of parallelism has. */
static void round_of(int member, int size, int round, double units) {
    int is_last = member == size - 1;
    if (is("early") && is_last)
        planted(units / 2);
    if (is("moving") && member == round % size)
        planted(units / 2);
    if (is("sleeping") && is_last)
        planted_sleep(units / 2);
    if (is("scattered") && is_last)
        planted_parts(units);
    if (is("hiding") && is_last)
        planted(units);
    if (is("hiding") && member == 0)
        second(units * 0.6);
    if (is("short") && is_last)
        planted(units / 2);
    if (is("short-moving") && member == round % size)
        planted(units / 2);
    common(units);
}

enum { MOST_WORKERS = 64 };

static int team_size(void) {
    const char *wanted = getenv("OMP_NUM_THREADS");
    const int size = wanted ? atoi(wanted) : 2;
    if (size < 2 || size > MOST_WORKERS)
        exit(2);
    return size;
}

static int has_short_rounds(void) { return strncmp(chosen, "short", 5) == 0; }

static int rounds(void) { return has_short_rounds() ? 5000 : 20; }

static double units_in_round(void) { return has_short_rounds() ? 200 : 25000; }

#endif
