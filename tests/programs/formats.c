/* A reader of coded events as text, and a writer that lists every record. Each fails when a trace tells it to.
 *
 *     codes
 *     TIME PROCESS THREAD CODE PARAMETER
 */
#include "tracemill_module.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int recognize(const uint8_t *head, size_t length) { return length >= 5 && memcmp(head, "codes", 5) == 0; }

static void *open_codes(const tracemill_input *input) {
    input->line(input, NULL);
    return calloc(1, sizeof(uint64_t));
}

static int next(void *parameter, const tracemill_input *input, tracemill_item *item) {
    const char *line = input->line(input, NULL);
    if (!line)
        return 0;
    if (sscanf(line, "%" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNx64 " %" SCNu64, &item->time, &item->process, &item->thread,
               &item->code, (uint64_t *)parameter) != 5)
        input->fail(input, "five numbers are needed");
    item->rank = (int64_t)item->process;
    item->bytes = parameter;
    item->length = sizeof(uint64_t);
    return 1;
}

const tracemill_reader *tracemill_reader_entry(void) {
    static const tracemill_reader reader = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof reader,
        .name = "codes",
        .container = TRACEMILL_FXT,
#ifdef ONE_PROCESS
        .has_one_process = 1,
#endif
        .recognize = recognize,
        .open = open_codes,
        .next = next,
        .close = free,
    };
    return &reader;
}

static void list(void *self, const tracemill_output *output, const tracemill_record *record) {
    char line[256];
    (void)self;
    if (strcmp(record->name, "refused") == 0)
        output->fail(output, "it cannot hold that");
    snprintf(line, sizeof line, "%" PRIu64 " kind %u in %u '%s' from %" PRIu64 " own %" PRIu64 " bytes %" PRIu64 " value %g\n",
             record->time, (unsigned)record->kind, (unsigned)output->location(output, record->location)->process, record->name,
             record->start, record->own_time, record->bytes, record->value);
    output->write(output, line, strlen(line));
}

const tracemill_writer *tracemill_writer_entry(void) {
    static const tracemill_writer writer = {
        .abi_major = TRACEMILL_ABI_MAJOR, .size = sizeof writer, .name = "listing", .extension = "list", .record = list};
    return &writer;
}
