/* Writes a line for each state: start, end, location and name. Change it to write your format. */
#include "tracemill_module.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A name from a trace may hold any character, so those of the format itself become spaces. */
static void write_field(const tracemill_output *output, const char *text, const char *end) {
    for (;;) {
        size_t plain = strcspn(text, "\t\r\n");
        output->write(output, text, plain);
        if (!text[plain])
            break;
        output->write(output, " ", 1);
        text += plain + 1;
    }
    output->write(output, end, 1);
}

static void write_record(void *self, const tracemill_output *output, const tracemill_record *record) {
    char times[48];
    (void)self;
    if (record->kind != TRACEMILL_RECORD_LEAVE)
        return;
    output->write(output, times, (size_t)snprintf(times, sizeof times, "%" PRIu64 "\t%" PRIu64 "\t", record->start, record->time));
    write_field(output, output->location(output, record->location)->name, "\t");
    write_field(output, record->name, "\n");
}

const tracemill_writer *tracemill_writer_entry(void) {
    static const tracemill_writer writer = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof writer,
        .name = "starter",
        .summary = "A line for each state",
        .extension = "starter",
        .record = write_record,
    };
    return &writer;
}
