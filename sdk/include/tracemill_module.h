/* The interface of a native tracemill module. This header is its specification.
 *
 * A module is a shared library that exports one function, tracemill_module_entry. A library may
 * also, or instead, be a reader or a writer of a whole format: see the end of this file.
 *
 * Threads.   tracemill makes all its calls to a module on one thread, unless it `is_divisible`.
 * Passes.    A run may be read several times. Each pass creates a module, hands it the events
 *            of all processes in order of time, finishes it and destroys it. Keep nothing in
 *            globals. Ids mean nothing in another pass.
 * Lifetimes. A pointer passed in either direction is valid until that call returns, except
 *            where it says otherwise. Neither side frees the other's memory.
 * Text.      Strings end with a NUL and are UTF-8. A null string is an empty one.
 * Growth.    A struct with a `size` may gain fields at its end, where 0 means "as before". Set it
 *            to sizeof. Structs without one never change. New constants may be added.
 * Mistakes.  No call of the host fails. What a damaged trace causes, such as a pop of an empty
 *            stack, is repaired and counted. An id that the host did not give out ends the run
 *            with an error.
 */
#ifndef TRACEMILL_MODULE_H
#define TRACEMILL_MODULE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A module of another major version is refused before anything else is read. */
#define TRACEMILL_ABI_MAJOR 1

#if defined(_WIN32)
#define TRACEMILL_EXPORT __declspec(dllexport)
#else
#define TRACEMILL_EXPORT __attribute__((visibility("default")))
#endif

typedef uint32_t tracemill_location, tracemill_state, tracemill_counter, tracemill_name;
typedef uint32_t tracemill_communicator, tracemill_hold, tracemill_stack;
typedef uint64_t tracemill_span;

/* Where and when. Times are nanoseconds on the clock of the location's process. A time may be the
 * current event's or later; for an earlier one, take a hold first. */
typedef struct tracemill_at {
    tracemill_location location;
    uint64_t time;
} tracemill_at;

/* ---- Events ---- */

enum { TRACEMILL_FXT = 1, TRACEMILL_LITL = 2, TRACEMILL_BOTH = 3 };

enum {
    TRACEMILL_WORDS,  /* each number takes a word: FxT, and LiTL's regular events */
    TRACEMILL_PACKED, /* each number takes its own size, with no padding */
    TRACEMILL_RAW     /* bytes, usually text */
};

typedef struct tracemill_event {
    uint32_t size;
    tracemill_location process;
    tracemill_at at; /* the thread that recorded it, and when */
    uint64_t code;
    uint64_t tid;         /* as recorded; 0 if there is none */
    const uint8_t *bytes; /* the parameters, as in the file */
    size_t length;
    uint8_t encoding;
    uint8_t word_size; /* 4 or 8 */
    uint8_t big_endian;
    /* Zeroed at first, aligned for any basic type, and kept until the pass ends. Null if the
     * module asks for none, and in a probe. */
    void *thread_state, *process_state;
} tracemill_event;

/* Reads the integer at byte *offset, whose C type has `size` bytes, and moves *offset past it.
 * Returns 0, and changes nothing, if the event is too short. Cast the value to that type. */
static inline int tracemill_read(const tracemill_event *event, size_t *offset, size_t size, uint64_t *value) {
    size_t stored = event->encoding == TRACEMILL_WORDS ? event->word_size : size;
    size_t i;
    if (stored > 8 || *offset > event->length || event->length - *offset < stored)
        return 0;
    *value = 0;
    for (i = 0; i < stored; i++)
        *value = *value << 8 | event->bytes[*offset + (event->big_endian ? i : stored - 1 - i)];
    *offset += stored;
    return 1;
}

/* Where and when a process was recorded. Zeroes say nothing. */
typedef struct tracemill_origin {
    uint64_t run;           /* any number that the files of one run share; earlier runs are left out */
    uint64_t host;          /* any number that processes share if they read exactly the same clock */
    uint64_t own_times[2];  /* that clock at the start of the recording, and at its end */
    uint64_t wall_times[2]; /* the wall clock at the same two instants, in nanoseconds since 1970 */
} tracemill_origin;

/* What a module finds out about a file before the first pass. */
typedef struct tracemill_probe {
    uint32_t size;
    uint32_t wants_more;   /* while set, the probe goes on past the first 65,536 events */
    const char *file_name; /* the last part of the path */
    int64_t rank;          /* -1 until it is known */
    uint64_t group;        /* 0 for launched ranks; any number that a spawned group shares */
    uint64_t sync_time;    /* a time that all ranks passed nearly together, or 0 */
    uint64_t dialect;      /* the module's own note, which comes back in tracemill_process */
    const char *error;     /* set it to end the run; it must last until the next call */
    tracemill_origin origin; /* only if size covers it */
} tracemill_probe;

typedef struct tracemill_process {
    uint32_t size;
    uint32_t container; /* TRACEMILL_FXT or TRACEMILL_LITL */
    tracemill_at at;    /* the process, and its first or last event */
    int64_t rank;       /* or -1 */
    uint64_t dialect;
    void *process_state;
} tracemill_process;

/* ---- What a module declares and says ---- */

enum { TRACEMILL_WORK, TRACEMILL_RUNTIME, TRACEMILL_WAIT };
enum { TRACEMILL_THREAD = 1, TRACEMILL_DEVICE, TRACEMILL_QUEUE };

#define TRACEMILL_COLOR(rgb) (0x1000000u | (rgb))

/* Equal declarations give the same state. */
typedef struct tracemill_state_spec {
    uint32_t size;
    uint32_t state_class; /* TRACEMILL_WORK, _RUNTIME or _WAIT */
    const char *name;
    uint32_t color; /* TRACEMILL_COLOR(0xRRGGBB), or 0 for one that suits the class */
    uint32_t line;
    const char *file, *object;
    const char *eztrace_name; /* the name under --eztrace-names */
    uint32_t background;      /* it may be open when its thread ends, and only `leave` removes it */
} tracemill_state_spec;

enum { TRACEMILL_NULL, TRACEMILL_INT, TRACEMILL_UINT, TRACEMILL_FLOAT, TRACEMILL_TEXT, TRACEMILL_PATH };

/* An argument, or a cell of a table, which needs no name. */
typedef struct tracemill_value {
    tracemill_name name;
    uint32_t type;
    union {
        int64_t i;
        uint64_t u;
        double f;
        const char *text;
        const char *const *path; /* outermost first, ended by a null */
    } as;
} tracemill_value;

/* A column's name gives its unit in text: `_ns` is a time, `bytes` a size, `share` a part of 1. */
typedef struct tracemill_table {
    uint32_t size;
    uint32_t in_summary; /* a plain --stats prints it */
    const char *name, *title;
    const char *const *columns;
    size_t column_count;
    const tracemill_value *cells; /* row after row */
    size_t row_count;
    /* Columns, or null: largest values first; drawn as a bar; depths that indent the first. */
    const char *order, *bar, *tree;
} tracemill_table;

/* A step of a synchronisation, tied to the state on top of the location's stack. The host matches
 * the two sides, and derives arrows, tables and blame. Each kind lists the fields that it reads.
 * An `id` is a number of the module's choice, which means something within one process. */
enum {
    TRACEMILL_INITIALIZED = 1, /* MPI is ready */
    TRACEMILL_FINALIZING,
    /* id if HAS_REQUEST, communicator, peer, tag, bytes, STAMPED_LATE. With no request it blocks
     * until its state ends. */
    TRACEMILL_SEND,
    /* A receive is posted: id if HAS_REQUEST; if HAS_ENVELOPE, communicator, peer or ANY_SOURCE,
     * tag or ANY_TAG. */
    TRACEMILL_POST,
    /* A request, or the blocking receive, is done: as POST, with the envelope that really came. */
    TRACEMILL_COMPLETE,
    TRACEMILL_CANCEL, /* id */
    /* As its state begins: communicator, detail = operation, bytes, peer = root if HAS_ROOT. */
    TRACEMILL_COLLECTIVE,
    TRACEMILL_FORK,          /* id = team, target = the state that names the region */
    TRACEMILL_TEAM_BEGIN,    /* just before the body's state: id = team, detail = its size or 0 */
    TRACEMILL_TEAM_END,      /* in the state that waits for the others: id = team */
    TRACEMILL_JOIN,          /* id = team */
    TRACEMILL_TEAM_BARRIER,  /* id = team */
    TRACEMILL_IDLE,          /* target = the primary thread */
    TRACEMILL_BARRIER,       /* id; its members are those inside when the first one leaves */
    TRACEMILL_THREAD_CREATE, /* id = thread */
    TRACEMILL_THREAD_BEGIN,  /* id = thread */
    TRACEMILL_THREAD_JOIN,   /* just before its state ends: id = thread */
    TRACEMILL_TASK_CREATE,   /* id = task */
    TRACEMILL_TASK_BEGIN,    /* it starts or resumes: id = task */
    TRACEMILL_TASK_END,      /* of the current task; SUSPENDED */
    TRACEMILL_TASK_WAIT,     /* for the current task's children; DESCENDANTS */
    TRACEMILL_LOCK_WAIT,     /* id = lock, detail = its kind */
    TRACEMILL_LOCK_ACQUIRE,  /* the same, before the waiting state ends */
    TRACEMILL_LOCK_RELEASE,  /* the same */
    TRACEMILL_SIGNAL,        /* id = condition or semaphore; BROADCAST */
    TRACEMILL_WOKEN,         /* just before its state ends: id */
    /* It starts on this queue: target = its state, end, and what its HAS_ flags announce: detail =
     * the name of its type, queued, submit, bytes, device_start. */
    TRACEMILL_COMMAND,
    TRACEMILL_DEVICE_WAIT, /* target = a device or a queue */
    TRACEMILL_STOPWATCH_START,
    TRACEMILL_STOPWATCH_STOP,
    TRACEMILL_LOCK_NAME, /* id = lock, detail = its kind, target = the name that tables give it */
    /* A collective that does not block: as COLLECTIVE, and id = the request of its COMPLETE. */
    TRACEMILL_COLLECTIVE_START,
    TRACEMILL_SAMPLE,      /* the thread was found running: target = its stack */
    TRACEMILL_CALLED_FROM, /* just before a state or a FORK: target = the stack that reaches it */
    /* Since its last sample, the thread was blocked outside any state that says so: blocked = for
     * how long, target = the stack within which. */
    TRACEMILL_BLOCKED,
    TRACEMILL_USAGE, /* since the thread's last: cpu, system, preempted, blocked, page_faults */
    /* Just before a probe's state ends: communicator, peer and tag of the message that it leaves to
     * the next receive. */
    TRACEMILL_FOUND,
    /* As LOCK_WAIT, from a recorder that sees a lock only while it is contended. */
    TRACEMILL_LOCK_CONTENDED,
    /* The location has held such a lock until now, since the last such fact or since the waiting
     * began: id = lock, detail = its kind. */
    TRACEMILL_LOCK_HELD,
    /* The thread enqueues the commands, or the HOST_COLLECTIVE, that will carry this id. Ids grow in
     * the order of the process's launches. */
    TRACEMILL_LAUNCH,
    /* From now until `end`, the thread runs a communication on behalf of its process. It takes
     * HAS_LAUNCH and HAS_PART. */
    TRACEMILL_HOST_COLLECTIVE,
    /* The thread begins a step of training, which lasts until `end`: id = its number. */
    TRACEMILL_STEP,
    /* The commands of the launch `id` cannot start until those of the launch `after` have ended. A
     * launch may have several, which come before its commands start. */
    TRACEMILL_DEPENDENCY,
    /* Like SIGNAL, for an object that has this id in every process of the run, such as a pipe. The
     * call that gives it is under way until `end`, and a wait that begins meanwhile is overhead. */
    TRACEMILL_SHARED_SIGNAL,
    /* Just before its state ends: id. It waited for the first such signal that nobody has taken, or
     * with BY_LATEST for the last. Outside a wait, it takes all the signals so far. */
    TRACEMILL_SHARED_WOKEN,
    /* The thread starts a process: id = a number for its own process, in the whole run. */
    TRACEMILL_PROCESS_CREATE,
    /* The thread is the first of a process, and goes on from the latest PROCESS_CREATE with this id. */
    TRACEMILL_PROCESS_BEGIN,
    /* In its next collective on `communicator`, the process waits only for each `peer` that is named
     * so before it. */
    TRACEMILL_NEIGHBOUR,
    /* The next SAMPLE, or the call that is the next state, is at line `id` of the file with the name `target`. */
    TRACEMILL_AT_LINE,
    TRACEMILL_IN_KERNEL,    /* target = a stack, and what was used in it: system, page_faults */
    TRACEMILL_ALLOWED_CPUS, /* from now on: target = a name that lists them, as in "0-3,8" */
    TRACEMILL_PEAK_MEMORY   /* the most that the process has had so far: bytes */
};

enum {
    TRACEMILL_HAS_REQUEST = 1 << 0,
    TRACEMILL_HAS_ENVELOPE = 1 << 1,
    TRACEMILL_ANY_SOURCE = 1 << 2,
    TRACEMILL_ANY_TAG = 1 << 3,
    TRACEMILL_STAMPED_LATE = 1 << 4, /* the time was read after the call had returned */
    TRACEMILL_HAS_ROOT = 1 << 5,
    TRACEMILL_SUSPENDED = 1 << 6,
    TRACEMILL_DESCENDANTS = 1 << 7,
    TRACEMILL_BROADCAST = 1 << 8,
    TRACEMILL_HAS_TYPE = 1 << 9,
    TRACEMILL_HAS_QUEUED = 1 << 10,
    TRACEMILL_HAS_SUBMIT = 1 << 11,
    TRACEMILL_HAS_BYTES = 1 << 12,
    TRACEMILL_HAS_DEVICE_START = 1 << 13,
    /* The links of a COMMAND. */
    TRACEMILL_HAS_PURPOSE = 1 << 14,
    TRACEMILL_HAS_LAUNCH = 1 << 15, /* id = that of its LAUNCH */
    TRACEMILL_HAS_PART = 1 << 16,   /* it is one of `members` parts of the collective `instance` */
    TRACEMILL_BY_LATEST = 1 << 17
};

enum { TRACEMILL_FOR_COMPUTE, TRACEMILL_FOR_COMMUNICATION, TRACEMILL_FOR_COPY };

enum {
    TRACEMILL_OP_BARRIER, TRACEMILL_OP_BROADCAST, TRACEMILL_OP_GATHER, TRACEMILL_OP_GATHERV,
    TRACEMILL_OP_SCATTER, TRACEMILL_OP_SCATTERV, TRACEMILL_OP_ALLGATHER, TRACEMILL_OP_ALLGATHERV,
    TRACEMILL_OP_ALLTOALL, TRACEMILL_OP_ALLTOALLV, TRACEMILL_OP_ALLTOALLW, TRACEMILL_OP_ALLREDUCE,
    TRACEMILL_OP_REDUCE, TRACEMILL_OP_REDUCE_SCATTER, TRACEMILL_OP_SCAN, TRACEMILL_OP_EXSCAN,
    TRACEMILL_OP_REDUCE_SCATTER_BLOCK, TRACEMILL_OP_OTHER
};

/* A semaphore, a condition and a barrier are passed and not held: acquiring one only counts the
 * wait. READING is an RWLOCK that is taken for reading. */
enum {
    TRACEMILL_KIND_CRITICAL, TRACEMILL_KIND_ATOMIC, TRACEMILL_KIND_ORDERED, TRACEMILL_KIND_LOCK,
    TRACEMILL_KIND_NESTED_LOCK, TRACEMILL_KIND_MUTEX, TRACEMILL_KIND_SPINLOCK, TRACEMILL_KIND_RWLOCK,
    TRACEMILL_KIND_SEMAPHORE, TRACEMILL_KIND_CONDITION, TRACEMILL_KIND_BARRIER, TRACEMILL_KIND_READING
};

typedef struct tracemill_fact {
    uint32_t size;
    uint32_t kind;
    uint32_t flags;
    uint32_t detail;
    uint64_t id;
    uint64_t bytes;
    tracemill_communicator communicator;
    uint32_t peer; /* a rank of the whole run */
    int32_t tag;
    uint32_t target;
    uint64_t end, queued, submit, device_start;
    uint64_t cpu, system, preempted, blocked, page_faults; /* `cpu` includes `system` */
    uint64_t after;
    uint64_t instance; /* the same for all members, and different for each collective of the run */
    uint32_t members;
    uint32_t purpose;
} tracemill_fact;

/* ---- The host ---- */

/* Pass each function the host that it came from. Do not keep or copy a host: each call of the
 * module brings its own. */
typedef struct tracemill_host tracemill_host;
struct tracemill_host {
    uint32_t size;
    void *context; /* the host's own */

    tracemill_state (*state)(const tracemill_host *, const tracemill_state_spec *);
    tracemill_counter (*counter)(const tracemill_host *, const char *name, const char *unit);
    /* The name of an instant, an arrow or an argument. */
    tracemill_name (*name)(const tracemill_host *, const char *text);
    /* Ranks of the whole run, in its own order. All members must give the same name. */
    tracemill_communicator (*communicator)(const tracemill_host *, const char *name, const uint32_t *ranks, size_t count);
    /* A TRACEMILL_THREAD, _DEVICE or _QUEUE. It appears when it is first used. */
    tracemill_location (*location)(const tracemill_host *, tracemill_location parent, uint32_t kind, const char *label);
    void (*label)(const tracemill_host *, tracemill_location, const char *label);
    /* Ends all that is open on it too. Its thread id may then name a new thread. */
    void (*end_location)(const tracemill_host *, tracemill_at);

    void (*push)(const tracemill_host *, tracemill_at, tracemill_state, const tracemill_value *args, size_t count);
    void (*pop)(const tracemill_host *, tracemill_at);
    /* Leaves the innermost frame of this state. Any above it are closed and counted. */
    void (*leave)(const tracemill_host *, tracemill_at, tracemill_state);
    /* Leaves the state on top, if there is one, and enters another. */
    void (*replace)(const tracemill_host *, tracemill_at, tracemill_state);
    /* The state on top, or -1. */
    int64_t (*top)(const tracemill_host *, tracemill_location);

    /* Spans are free to overlap, and stay off the stack. */
    tracemill_span (*span_begin)(const tracemill_host *, tracemill_at, tracemill_state, const tracemill_value *args, size_t count);
    void (*span_end)(const tracemill_host *, uint64_t time, tracemill_span);
    void (*instant)(const tracemill_host *, tracemill_at, tracemill_name, const tracemill_value *args, size_t count);
    void (*set)(const tracemill_host *, tracemill_at, tracemill_counter, double value);
    void (*add)(const tracemill_host *, tracemill_at, tracemill_counter, double amount);
    /* The n-th begin and the n-th end of one name and key, anywhere in the run, are one arrow. */
    void (*arrow_begin)(const tracemill_host *, tracemill_at, tracemill_name, uint64_t key);
    void (*arrow_end)(const tracemill_host *, tracemill_at, tracemill_name, uint64_t key);
    void (*fact)(const tracemill_host *, tracemill_at, const tracemill_fact *);

    /* Keeps the timeline open from this time on, until it is released. */
    tracemill_hold (*hold)(const tracemill_host *, tracemill_at);
    void (*release)(const tracemill_host *, tracemill_hold);

    /* Counts a repair. `kind` is a snake_case name; `advice` says what happened and what to do. */
    void (*anomaly)(const tracemill_host *, const char *kind, const char *advice);
    void (*table)(const tracemill_host *, const tracemill_table *);
    /* The number of a location's process in tables. */
    uint32_t (*process_number)(const tracemill_host *, tracemill_location);
    /* A name from the file's symbol table, and a setting of the command line. Each gives null, or
     * text that lasts until the next call of either. */
    const char *(*symbol)(const tracemill_host *, uint64_t address);
    const char *(*setting)(const tracemill_host *, const char *name);
    /* Ends the run with an error, once the module returns. */
    void (*fail)(const tracemill_host *, const char *cause);

    /* The stack of a function that is called from another stack. The empty stack is 0. An older
     * host ends before this function: compare its `size`. */
    tracemill_stack (*stack)(const tracemill_host *, tracemill_stack caller, tracemill_state function);
};

/* ---- The module ---- */

typedef struct tracemill_claim {
    uint64_t first, last;
    uint32_t containers; /* TRACEMILL_FXT, _LITL or _BOTH */
    uint32_t passive;    /* a thread that starts with such an event appears only if it is used */
} tracemill_claim;

/* Only `event` is required among the functions. `self` is what `create` returned. */
typedef struct tracemill_module {
    uint32_t abi_major; /* TRACEMILL_ABI_MAJOR */
    uint32_t size;
    const char *name, *summary;
    const tracemill_claim *claims;
    size_t claim_count;
    size_t thread_state_size, process_state_size; /* up to 1 MiB each */

    /* Sees the first claimed events of each file, before any pass. They have no location yet. */
    void (*probe)(const tracemill_event *, tracemill_probe *);
    /* Begins a pass. Declare states and counters here. */
    void *(*create)(const tracemill_host *);
    /* For each process in a container in which the module claims codes. */
    void (*process_start)(void *self, const tracemill_host *, const tracemill_process *);
    /* A thread of such a process has its first event, of any code. */
    void (*thread_start)(void *self, const tracemill_host *, const tracemill_event *);
    void (*event)(void *self, const tracemill_host *, const tracemill_event *);
    void (*process_end)(void *self, const tracemill_host *, const tracemill_process *);
    /* Ends a pass that went well. Add tables here. */
    void (*finish)(void *self, const tracemill_host *);
    /* Called once for each `create`, after an error too. */
    void (*destroy)(void *self);

    /* Not 0 if what the module makes of a process depends on that process alone, so that a run of
     * many can use all cores. Several instances may then run at once, each on its own thread and
     * with some of the processes, and `probe` may too. The rows of their tables are put together,
     * if those have a column `process`. */
    uint32_t is_divisible;
} tracemill_module;

/* What it returns, and all that this points to, must last while the library is loaded. */
TRACEMILL_EXPORT const tracemill_module *tracemill_module_entry(void);

/* ---- A reader of a format ----
 *
 * A file is read several times, each with a fresh `open`. The first time only `next` is called, to
 * learn the processes. The calls for one `self` never overlap, but may come from any thread, and
 * beside those for another. */

/* One file, already unpacked. Do not keep or copy it: each call of the reader brings its own. */
typedef struct tracemill_input tracemill_input;
struct tracemill_input {
    uint32_t size;
    void *context;    /* the host's own */
    const char *name; /* what messages call the file */
    uint64_t length;

    /* The next line, or null after the last. It has no LF or CRLF, the first has no byte-order mark,
     * and it may be 1 MiB long. It is yours to change until the next `line`. `length` may be null. */
    char *(*line)(const tracemill_input *, size_t *length);
    /* The next bytes. It gives fewer only at the end of the file. */
    size_t (*read)(const tracemill_input *, void *buffer, size_t length);
    void (*seek)(const tracemill_input *, uint64_t offset);
    /* These two are as the host's. They name the line or the byte that was last asked for. */
    void (*anomaly)(const tracemill_input *, const char *kind, const char *advice);
    void (*fail)(const tracemill_input *, const char *cause);
};

/* Something that a thread did. It comes zeroed, but for `size`, `encoding` and `rank`. */
typedef struct tracemill_item {
    uint32_t size;
    uint32_t encoding; /* of `bytes`, in this machine's order and with words of 8: TRACEMILL_PACKED */
    uint64_t time;     /* nanoseconds; the processes of one file share a clock */
    uint64_t process;  /* any number that tells the file's processes apart */
    uint64_t thread;   /* and that process's threads */
    int64_t rank;      /* of the process; -1 unless some item of it says so */
    uint64_t code;
    const uint8_t *bytes; /* the parameters; they must last until the next `next` */
    size_t length;
} tracemill_item;

typedef struct tracemill_reader {
    uint32_t abi_major; /* TRACEMILL_ABI_MAJOR */
    uint32_t size;
    const char *name, *summary;
    /* With TRACEMILL_FXT or TRACEMILL_LITL, each item goes to the module that claims its code in that
     * container. With 0 it goes to `play`. */
    uint32_t container;
    /* With a container: all items are of one process, whose rank is the first item's. That saves a reading. */
    uint32_t has_one_process;
    size_t thread_state_size; /* for `play`; up to 1 MiB */

    /* Whether a file that starts with these bytes is in this format. It gets 4,096, or a whole file. */
    int (*recognize)(const uint8_t *head, size_t length);
    /* Optional. Returns `self`. */
    void *(*open)(const tracemill_input *);
    /* Fills in the next item, in order of time, and returns 1; or returns 0 after the last. */
    int (*next)(void *self, const tracemill_input *, tracemill_item *);
    /* Optional, before the first `play`. Declare states and counters here. */
    void (*start)(void *self, const tracemill_host *);
    /* Says what the item of the last `next` means. A thread begins with its first item. It ends
     * with its last, or with the file if a state is still open. */
    void (*play)(void *self, const tracemill_host *, const tracemill_event *);
    /* Optional, after the last `play` of the run. Add tables here. */
    void (*finish)(void *self, const tracemill_host *);
    /* Optional. Called once for each `open`, after an error too. */
    void (*close)(void *self);
} tracemill_reader;

TRACEMILL_EXPORT const tracemill_reader *tracemill_reader_entry(void);

/* ---- A writer of a format ----
 *
 * It gets the records of the whole run once, filtered and in order of time. Whatever begins also
 * ends. Its calls never overlap, but may come from any thread. Skip a kind that you do not know. */

/* A call path. Paths are numbered from 1, each after its caller, and 0 is the empty one. */
typedef uint32_t tracemill_path;

/* Each kind lists the fields that it sets, beside `time` and `location`. */
enum {
    TRACEMILL_RECORD_BEGIN = 1, /* the location appears, after its parent */
    TRACEMILL_RECORD_END,
    TRACEMILL_RECORD_ENTER,       /* name, state_class, path */
    TRACEMILL_RECORD_LEAVE,       /* name, state_class, path, start, own_time */
    TRACEMILL_RECORD_SPAN_BEGIN,  /* name, state_class, id; a device's command is a span */
    TRACEMILL_RECORD_SPAN_END,    /* name, state_class, id, start */
    TRACEMILL_RECORD_INSTANT,     /* name */
    TRACEMILL_RECORD_COUNTER,     /* name, value */
    TRACEMILL_RECORD_ARROW_BEGIN, /* name, id, peer */
    TRACEMILL_RECORD_ARROW_END,   /* name, id, peer */
    TRACEMILL_RECORD_SEND,        /* id, peer, bytes */
    TRACEMILL_RECORD_RECEIVE,     /* id, peer, bytes */
    TRACEMILL_RECORD_SAMPLE       /* path */
};

typedef struct tracemill_record {
    uint32_t size;
    uint32_t kind;
    uint64_t time; /* nanoseconds since the start of the run, after clock repair */
    tracemill_location location, peer;
    const char *name; /* never null; it lasts until `destroy` */
    uint32_t state_class;
    tracemill_path path;
    uint64_t id; /* the same at both ends */
    uint64_t start;
    uint64_t own_time; /* the part of the state that was in no deeper one */
    uint64_t bytes;
    double value;
} tracemill_record;

typedef struct tracemill_location_info {
    uint32_t size;
    uint32_t kind;             /* TRACEMILL_THREAD, _DEVICE or _QUEUE; 0 for a process */
    tracemill_location parent; /* itself for a process */
    uint32_t process, number;  /* as in tables */
    const char *name;          /* unique in the run */
} tracemill_location_info;

/* The innermost frame of a path. */
typedef struct tracemill_frame {
    uint32_t size;
    tracemill_path caller;
    const char *name; /* it lasts until `destroy` */
    uint32_t state_class;
} tracemill_frame;

/* Do not keep or copy it: each call of the writer brings its own. */
typedef struct tracemill_output tracemill_output;
struct tracemill_output {
    uint32_t size;
    void *context; /* the host's own */

    /* Buffered, and compressed if the user asks. A failure ends the run once the writer returns. */
    void (*write)(const tracemill_output *, const void *bytes, size_t length);
    /* Each answer lasts until the next call of the same function. It is null for the empty path, and
     * for an id that the run does not have. */
    const tracemill_location_info *(*location)(const tracemill_output *, tracemill_location);
    const tracemill_frame *(*frame)(const tracemill_output *, tracemill_path);
    /* Ends the run with an error, and with no output file. */
    void (*fail)(const tracemill_output *, const char *cause);
};

/* Only `record` is required among the functions. */
typedef struct tracemill_writer {
    uint32_t abi_major; /* TRACEMILL_ABI_MAJOR */
    uint32_t size;
    const char *name, *summary; /* the name is the value of -t */
    const char *extension;      /* with no dot */
    uint32_t is_binary;         /* it is kept off a terminal */
    uint32_t wants_paths;       /* else every path is 0, and there are no samples */

    /* Returns `self`. */
    void *(*create)(const tracemill_output *);
    void (*record)(void *self, const tracemill_output *, const tracemill_record *);
    /* After the last record, if all went well. */
    void (*finish)(void *self, const tracemill_output *);
    /* Called once for each `create`, after an error too. */
    void (*destroy)(void *self);
} tracemill_writer;

TRACEMILL_EXPORT const tracemill_writer *tracemill_writer_entry(void);

#ifdef __cplusplus
}
#endif

#endif
