/* Optional annotations for programs run under `tracemill record`. C99 or C++, nothing to link.
 *
 * Outside a recording each call costs one predictable branch and does nothing. Every call may be
 * made from any thread. Strings are copied, and cut at 4,095 bytes. Define TRACEMILL_DISABLE to
 * compile the calls away. This file is under the MIT licence: copy it into your project.
 */
#ifndef TRACEMILL_H
#define TRACEMILL_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* A timer or a counter. Declare it with one of the two macros below. */
typedef struct tracemill_meter {
    const char *context, *name, *description, *parent;
    uint64_t recorder_id;
} tracemill_meter;

/* A context that libraries can share, so that they need not agree on a name. */
#define TRACEMILL_MAIN_LOOP "Main loop"

/* `parent` is the name of the timer to report this one under, in any context, or NULL. */
#define TRACEMILL_TIMER(variable, context, name, description, parent) \
    static tracemill_meter variable = {context, name, description, parent, 0}
#define TRACEMILL_COUNTER(variable, context, name, description) \
    static tracemill_meter variable = {context, name, description, NULL, 0}

#if defined(__linux__) && defined(__GNUC__) && !defined(TRACEMILL_DISABLE)

#define TRACEMILL_FUNCTION static __inline__ __attribute__((no_instrument_function, unused))

typedef uint64_t (*tracemill_entry_)(uint32_t, const void *, const void *, uint64_t);

/* Weak, so that a C library which keeps dlsym in libdl needs no extra flag to link. */
extern void *tracemill_dlsym_(void *, const char *) __asm__("dlsym") __attribute__((weak));

TRACEMILL_FUNCTION uint64_t tracemill_connect_(uint32_t, const void *, const void *, uint64_t);
static tracemill_entry_ tracemill_recorder_ = tracemill_connect_;

TRACEMILL_FUNCTION uint64_t tracemill_call_(uint32_t what, const void *a, const void *b, uint64_t n) {
    tracemill_entry_ entry = __atomic_load_n(&tracemill_recorder_, __ATOMIC_RELAXED);
    return __builtin_expect(entry != NULL, 0) ? entry(what, a, b, n) : 0;
}

TRACEMILL_FUNCTION uint64_t tracemill_connect_(uint32_t what, const void *a, const void *b, uint64_t n) {
    tracemill_entry_ entry = NULL;
    if (tracemill_dlsym_ && getenv("TRACEMILL_RECORDING")) {
        void *symbol = tracemill_dlsym_(NULL, "tracemill_annotate");
        __builtin_memcpy(&entry, &symbol, sizeof entry);
    }
    __atomic_store_n(&tracemill_recorder_, entry, __ATOMIC_RELAXED);
    return entry ? entry(what, a, b, n) : 0;
}

#else

#define TRACEMILL_FUNCTION static inline

TRACEMILL_FUNCTION uint64_t tracemill_call_(uint32_t what, const void *a, const void *b, uint64_t n) {
    (void)what, (void)a, (void)b, (void)n;
    return 0;
}

#endif

/* The recorder's clock in nanoseconds, or 0 outside a recording. */
TRACEMILL_FUNCTION uint64_t tracemill_now(void) { return tracemill_call_(1, NULL, NULL, 0); }

/* An event for a module of your own: up to 65,000 bytes, under any code but 0x544d0000 to
 * 0x544dffff. Lay the fields end to end, with no padding. */
TRACEMILL_FUNCTION void tracemill_event(uint32_t code, const void *payload, uint32_t size) {
    tracemill_call_(2, payload, NULL, (uint64_t)code << 32 | size);
}

/* OpenCL. Pass a cl_command_queue, or a cl_event that you have not released. It does not matter
 * whether the command has run yet. */
TRACEMILL_FUNCTION void tracemill_name_queue(const void *queue, const char *name) {
    tracemill_call_(3, queue, name, 0);
}
TRACEMILL_FUNCTION void tracemill_name_command(const void *event, const char *name) {
    tracemill_call_(4, event, name, 0);
}
/* One interval from the start of `first` to the end of `last`, which replaces both in the
 * statistics. A command can open one composite and close one. */
TRACEMILL_FUNCTION void tracemill_composite(const void *first, const void *last, const char *name) {
    tracemill_call_(5, first, name, (uintptr_t)last);
}
/* The stopwatch sets the elapsed time of which the device's share is given. */
TRACEMILL_FUNCTION void tracemill_stopwatch_start(void) { tracemill_call_(6, NULL, NULL, 0); }
TRACEMILL_FUNCTION void tracemill_stopwatch_stop(void) { tracemill_call_(7, NULL, NULL, 0); }

/* Each thread runs a timer by itself. Of recursive starts and stops, the outermost pair counts. */
TRACEMILL_FUNCTION void tracemill_timer_start(tracemill_meter *timer) { tracemill_call_(8, timer, NULL, 0); }
TRACEMILL_FUNCTION void tracemill_timer_stop(tracemill_meter *timer) { tracemill_call_(9, timer, NULL, 0); }

TRACEMILL_FUNCTION void tracemill_counter_add(tracemill_meter *counter, int64_t amount) {
    tracemill_call_(10, counter, NULL, (uint64_t)amount);
}
TRACEMILL_FUNCTION void tracemill_counter_zero(tracemill_meter *counter) {
    tracemill_call_(11, counter, NULL, 0);
}

/* From now on `other` is reported, suspended, resumed and reset together with `context`. */
TRACEMILL_FUNCTION void tracemill_link(const char *context, const char *other) {
    tracemill_call_(12, context, other, 0);
}
/* While suspended, timers gain no time and counters do not change. Suspensions nest. */
TRACEMILL_FUNCTION void tracemill_suspend(const char *context) { tracemill_call_(13, context, NULL, 0); }
TRACEMILL_FUNCTION void tracemill_resume(const char *context) { tracemill_call_(14, context, NULL, 0); }
/* Zeroes totals, counts and counters. Running timers carry on from now. */
TRACEMILL_FUNCTION void tracemill_reset(const char *context) { tracemill_call_(15, context, NULL, 0); }
/* The title above the table of timers. */
TRACEMILL_FUNCTION void tracemill_title(const char *title) { tracemill_call_(16, title, NULL, 0); }

#endif
