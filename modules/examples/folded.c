/* Writes `-t folded`: the folded stacks that flame-graph tools read, as `main;solve;dot 42`.
 *
 *     cc -O2 -shared -fPIC -I sdk/include modules/examples/folded.c -o libfolded.so
 *     tracemill convert trace.bin -m libfolded.so -o trace.folded
 *
 * In a run with samples, a path's number is its count of samples. In any other it is the
 * nanoseconds spent in that path and in no deeper one. All threads are summed.
 */
#include "tracemill_module.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sums {
    uint64_t samples, time;
};

struct writer {
    struct sums *by_path;
    size_t paths;
    int has_samples;
};

static void *create(const tracemill_output *output) {
    struct writer *self = calloc(1, sizeof *self);
    if (!self)
        output->fail(output, "out of memory");
    return self;
}

static struct sums *sums_of(struct writer *self, tracemill_path path) {
    if (path >= self->paths) {
        size_t paths = 2 * (size_t)path + 1;
        struct sums *larger = realloc(self->by_path, paths * sizeof *larger);
        if (!larger)
            return NULL;
        memset(larger + self->paths, 0, (paths - self->paths) * sizeof *larger);
        self->by_path = larger;
        self->paths = paths;
    }
    return &self->by_path[path];
}

static void add(void *writer, const tracemill_output *output, const tracemill_record *record) {
    struct writer *self = writer;
    struct sums *sums;
    if (record->kind != TRACEMILL_RECORD_LEAVE && record->kind != TRACEMILL_RECORD_SAMPLE)
        return;
    if (!(sums = sums_of(self, record->path))) {
        output->fail(output, "out of memory");
    } else if (record->kind == TRACEMILL_RECORD_LEAVE) {
        sums->time += record->own_time;
    } else {
        sums->samples++;
        self->has_samples = 1;
    }
}

/* The format has no escapes, so a semicolon in a name becomes a colon, and a line end a space. */
static void write_name(const tracemill_output *output, const char *name) {
    for (;;) {
        size_t plain = strcspn(name, ";\r\n");
        output->write(output, name, plain);
        if (!name[plain])
            return;
        output->write(output, name[plain] == ';' ? ":" : " ", 1);
        name += plain + 1;
    }
}

/* The host keeps a path to some hundred frames, so the recursion is shallow. */
static void write_path(const tracemill_output *output, tracemill_path path) {
    const tracemill_frame *frame = output->frame(output, path);
    const char *name = frame ? frame->name : "[unknown]";
    if (frame && frame->caller) {
        write_path(output, frame->caller);
        output->write(output, ";", 1);
    }
    write_name(output, name);
}

static void finish(void *writer, const tracemill_output *output) {
    const struct writer *self = writer;
    for (size_t path = 0; path < self->paths; path++) {
        uint64_t weight = self->has_samples ? self->by_path[path].samples : self->by_path[path].time;
        char number[24];
        if (!weight)
            continue;
        write_path(output, (tracemill_path)path);
        output->write(output, number, (size_t)snprintf(number, sizeof number, " %" PRIu64 "\n", weight));
    }
}

static void destroy(void *writer) {
    struct writer *self = writer;
    if (self)
        free(self->by_path);
    free(self);
}

const tracemill_writer *tracemill_writer_entry(void) {
    static const tracemill_writer writer = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof writer,
        .name = "folded",
        .summary = "Folded stacks, for flame graphs",
        .extension = "folded",
        .wants_paths = 1,
        .create = create,
        .record = add,
        .finish = finish,
        .destroy = destroy,
    };
    return &writer;
}
