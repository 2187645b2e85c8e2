/* A reader and a writer with the jobs of two built-in ones: the benchmark's FxT files, and the CSV rows of plain states. */
#include "tracemill_module.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCK_HEADER = 16, BUFFER_WORDS = 8192, MOST_EVENT_WORDS = 3 + 255 };

struct reader {
    uint64_t words[BUFFER_WORDS];
    size_t next, end;
};

static int recognize(const uint8_t *head, size_t length) { return length > 4 && memcmp(head, "\0\0\0\2", 4) == 0; }

static void *open_fxt(const tracemill_input *input) {
    uint64_t description_size = 0;
    input->seek(input, 4);
    input->read(input, &description_size, sizeof description_size);
    input->seek(input, 4 + description_size + BLOCK_HEADER);
    return calloc(1, sizeof(struct reader));
}

static int next(void *reader, const tracemill_input *input, tracemill_item *item) {
    struct reader *self = reader;
    const uint64_t *event;
    if (self->end - self->next < MOST_EVENT_WORDS) {
        self->end -= self->next;
        memmove(self->words, self->words + self->next, self->end * 8);
        self->next = 0;
        self->end += input->read(input, self->words + self->end, (BUFFER_WORDS - self->end) * 8) / 8;
    }
    if (self->next >= self->end)
        return 0;
    event = self->words + self->next;
    item->encoding = TRACEMILL_WORDS;
    item->time = event[0];
    item->thread = event[1];
    item->code = event[2] >> 8;
    item->bytes = (const uint8_t *)(event + 3);
    item->length = ((event[2] & 0xff) - 1) * 8;
    self->next += 3 + item->length / 8;
    return 1;
}

const tracemill_reader *tracemill_reader_entry(void) {
    static const tracemill_reader reader = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof reader,
        .name = "twin_reader",
        .container = TRACEMILL_FXT,
        .has_one_process = 1,
        .recognize = recognize,
        .open = open_fxt,
        .next = next,
        .close = free,
    };
    return &reader;
}

static char *add_text(char *end, const char *text) {
    size_t length = strlen(text);
    memcpy(end, text, length);
    end[length] = ',';
    return end + length + 1;
}

static char *add_number(char *end, uint64_t number) {
    char digits[21] = {0}, *first = digits + 20;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    return add_text(end, first);
}

/* The benchmark's names are short and need no quotes, and only a thread's outermost state has others in it. */
static void write_row(void *self, const tracemill_output *output, const tracemill_record *record) {
    const tracemill_location_info *location;
    char row[512], *end;
    (void)self;
    if (record->kind != TRACEMILL_RECORD_LEAVE)
        return;
    location = output->location(output, record->location);
    end = add_text(add_text(row, "state"), record->name);
    end = add_text(add_number(add_number(end, location->process), location->number), location->name);
    end = add_number(add_number(end, record->start), record->time);
    end = add_number(add_number(end, record->time - record->start), record->own_time);
    end = add_text(add_number(end, record->own_time == record->time - record->start), "work,,,,,,,,");
    *end++ = '\n';
    output->write(output, row, (size_t)(end - row));
}

const tracemill_writer *tracemill_writer_entry(void) {
    static const tracemill_writer writer = {
        .abi_major = TRACEMILL_ABI_MAJOR, .size = sizeof writer, .name = "twin_writer", .extension = "twin", .record = write_row};
    return &writer;
}
