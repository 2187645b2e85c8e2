/* Reads the text of `perf script`, with call graphs or without.
 *
 *     cc -O2 -shared -fPIC -I sdk/include modules/examples/perf_script.c -o libperf_script.so
 *     perf record -e cpu-clock --call-graph dwarf ./solver
 *     perf script -F +pid | tracemill convert - -m libperf_script.so --stats=functions,profile
 *
 * A sample is a heading, and then its frames from the innermost out:
 *
 *     solver 410/412 [003] 5798.710781:     250000 cpu-clock:
 *               1f622 dot+0x12 (/home/me/solver)
 *               140b1 main+0x41 (/home/me/solver)
 *
 * Only the file's first event is read. The period of cpu-clock and task-clock is a time, so a longer
 * gap between a thread's samples counts as blocked. With any other event the samples share the gap.
 */
#include "tracemill_module.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FRAMES = 512, MOST_NAME = 1024, MOST_WORD = 64, HEAD_BYTES = 4096 };

struct heading {
    char command[MOST_WORD], event[MOST_WORD];
    uint64_t process, thread, time, period;
};

struct frame {
    char function[MOST_NAME], object[MOST_NAME];
};

struct sample {
    struct heading heading;
    size_t depth;
    struct frame frames[MOST_FRAMES];
};

struct reader {
    char event[MOST_WORD];
    struct sample sample;
    /* With no call graphs there are no blank lines, and only the next heading ends a sample. */
    int has_next;
    struct heading next;
    char next_frame[2 * MOST_NAME];
};

struct thread {
    char command[MOST_WORD];
    int has_sample;
    uint64_t last_time;
};

static void copy(char *target, size_t room, const char *start, const char *end) {
    snprintf(target, room, "%.*s", (int)(end - start), start);
}

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t"); }

static const char *trim_end(const char *start, const char *end) {
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return end;
}

static const char *word_before(const char *start, const char *end) {
    while (end > start && !isspace((unsigned char)end[-1]))
        end--;
    return end;
}

/* Reads `12.345678:`, and returns what follows it, or null. */
static const char *parse_time(const char *text, uint64_t *time) {
    uint64_t unit = 1000000000;
    char *end;
    if (!isdigit((unsigned char)*text))
        return NULL;
    *time = strtoull(text, &end, 10) * unit;
    if (*end != '.')
        return NULL;
    for (end++; isdigit((unsigned char)*end); end++)
        *time += (uint64_t)(*end - '0') * (unit /= 10);
    return *end == ':' ? end + 1 : NULL;
}

/* A command's name may have spaces and digits, so the time is found first. Returns what follows the event. */
static const char *parse_heading(const char *line, struct heading *heading) {
    const char *word, *rest = NULL, *ids, *end;
    char *after;
    for (word = line = skip_spaces(line); *word; word = skip_spaces(word + strcspn(word, " \t")))
        if ((rest = parse_time(word, &heading->time)))
            break;
    if (!rest)
        return NULL;
    ids = word_before(line, trim_end(line, word));
    if (*ids == '[')
        ids = word_before(line, trim_end(line, ids));
    heading->process = 0;
    heading->thread = strtoull(ids, &after, 10);
    if (*after == '/') {
        heading->process = heading->thread;
        heading->thread = strtoull(after + 1, &after, 10);
    }
    if (after == ids || ids == word || !isspace((unsigned char)*after))
        return NULL;
    copy(heading->command, sizeof heading->command, line, trim_end(line, ids));
    heading->period = strtoull(rest, &after, 10);
    word = skip_spaces(after);
    end = word + strcspn(word, " \t");
    if (end == word || end[-1] != ':')
        return NULL;
    copy(heading->event, sizeof heading->event, word, end - 1);
    return end;
}

/* `1f622 dot(double*)+0x12 (/lib/libsolver.so (deleted))`. */
static int parse_frame(const char *line, struct frame *frame) {
    const char *address = skip_spaces(line);
    const char *name = address + strspn(address, "0123456789abcdef");
    const char *end = trim_end(name, name + strlen(name)), *object = end, *offset;
    int open = 0;
    if (name == address || *name != ' ' || end == name || end[-1] != ')')
        return 0;
    do {
        object--;
        open += (*object == ')') - (*object == '(');
    } while (open > 0 && object > name);
    if (open > 0)
        return 0;
    copy(frame->object, sizeof frame->object, object + 1, end - 1);
    name = skip_spaces(name);
    end = trim_end(name, object);
    for (offset = end; offset > name && isxdigit((unsigned char)offset[-1]);)
        offset--;
    if (offset - name > 3 && strncmp(offset - 3, "+0x", 3) == 0)
        end = offset - 3;
    copy(frame->function, sizeof frame->function, name, end);
    if (strcmp(frame->function, "[unknown]") == 0 && frame->object[0] == '/')
        snprintf(frame->function, sizeof frame->function, "[%.1000s]", strrchr(frame->object, '/') + 1);
    return 1;
}

static int recognize(const uint8_t *head, size_t length) {
    char text[HEAD_BYTES + 1];
    struct heading heading;
    copy(text, sizeof text, (const char *)head, (const char *)head + length);
    for (char *line = text + (strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3), *end; *line; line = end) {
        end = line + strcspn(line, "\r\n");
        if (*end)
            *end++ = 0;
        /* The comments of --header can be longer than what is shown here. */
        if (strncmp(line, "# captured on", strlen("# captured on")) == 0)
            return 1;
        if (*line != '#' && *skip_spaces(line))
            return parse_heading(line, &heading) != NULL;
    }
    return 0;
}

static void *open_script(const tracemill_input *input) {
    struct reader *self = calloc(1, sizeof *self);
    if (!self)
        input->fail(input, "out of memory");
    return self;
}

/* Reads on to the next heading. The frames before it are the current sample's. */
static void read_frames(struct reader *self, const tracemill_input *input) {
    struct sample *sample = &self->sample;
    const char *line, *rest;
    self->has_next = 0;
    while ((line = input->line(input, NULL))) {
        if (*line == '#' || !*skip_spaces(line))
            continue;
        if ((rest = parse_heading(line, &self->next))) {
            snprintf(self->next_frame, sizeof self->next_frame, "%s", rest);
            self->has_next = 1;
            return;
        }
        if (sample->depth == MOST_FRAMES)
            input->anomaly(input, "deep_stack", "A stack has over 512 frames, and its outer ones were left out.");
        else if (parse_frame(line, &sample->frames[sample->depth]))
            sample->depth++;
        else
            input->anomaly(input, "bad_line", "A line is neither a sample nor a frame, and was skipped. Run `perf script` with its default fields, or -F +pid.");
    }
}

static int next(void *reader, const tracemill_input *input, tracemill_item *item) {
    struct reader *self = reader;
    struct sample *sample = &self->sample;
    if (!*self->event) {
        read_frames(self, input);
        memcpy(self->event, self->next.event, sizeof self->event);
    }
    while (self->has_next) {
        sample->heading = self->next;
        sample->depth = (size_t)parse_frame(self->next_frame, &sample->frames[0]);
        read_frames(self, input);
        if (strcmp(sample->heading.event, self->event) == 0) {
            item->time = sample->heading.time;
            item->process = sample->heading.process;
            item->thread = sample->heading.thread;
            return 1;
        }
        input->anomaly(input, "other_event", "The file has samples of several events, and only those of the first were read.");
    }
    return 0;
}

static void play(void *reader, const tracemill_host *host, const tracemill_event *event) {
    const struct sample *sample = &((const struct reader *)reader)->sample;
    const struct heading *heading = &sample->heading;
    struct thread *thread = event->thread_state;
    tracemill_fact fact = {.size = sizeof fact, .kind = TRACEMILL_SAMPLE};
    int is_clock = heading->period && (strstr(heading->event, "cpu-clock") || strstr(heading->event, "task-clock"));

    if (strcmp(thread->command, heading->command) != 0) {
        memcpy(thread->command, heading->command, sizeof thread->command);
        host->label(host, event->at.location, heading->command);
    }
    if (is_clock && thread->has_sample && heading->time > thread->last_time + 2 * heading->period) {
        const tracemill_fact blocked = {
            .size = sizeof blocked, .kind = TRACEMILL_BLOCKED, .blocked = heading->time - thread->last_time - heading->period};
        host->fact(host, event->at, &blocked);
    }
    thread->has_sample = 1;
    thread->last_time = heading->time;
    for (size_t index = sample->depth; index-- > 0;) {
        const struct frame *frame = &sample->frames[index];
        const tracemill_state_spec function = {.size = sizeof function, .name = frame->function, .object = frame->object};
        fact.target = host->stack(host, fact.target, host->state(host, &function));
    }
    host->fact(host, event->at, &fact);
}

const tracemill_reader *tracemill_reader_entry(void) {
    static const tracemill_reader reader = {
        .abi_major = TRACEMILL_ABI_MAJOR,
        .size = sizeof reader,
        .name = "perf_script",
        .summary = "The samples that `perf script` prints",
        .thread_state_size = sizeof(struct thread),
        .recognize = recognize,
        .open = open_script,
        .next = next,
        .play = play,
        .close = free,
    };
    return &reader;
}
