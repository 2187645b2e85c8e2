/* Uses every kind of stream that glibc has, on files and pipes, and prints what each call gives. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

static char line[256];

static void report(const char *what, long result) {
    printf("%s: %ld, %s, errno %d\n", what, result, line, errno);
    line[0] = 0;
    errno = 0;
}

static void open_pipe(FILE **reader, FILE **writer) {
    int ends[2];
    if (pipe(ends) != 0) exit(1);
    *reader = fdopen(ends[0], "r");
    *writer = fdopen(ends[1], "w");
}

static void files(void) {
    FILE *file = fopen("lines", "w+");
    for (int number = 0; number < 100000; number++) fprintf(file, "%d\n", number);
    report("tell", ftell(file));
    fseek(file, -6, SEEK_END);
    report("scan", fscanf(file, "%200s", line));
    report("close", fclose(file));

    file = fopen("lines", "rm");
    long count = 0;
    while (getc(file) != EOF) count++;
    report("mapped", count);
    report("write to a reader", fputs("x", file));
    file = freopen("lines", "r", file);
    report("wide", fwscanf(file, L"%*d %*d %200s", line));
    fclose(file);

    file = fopen("/dev/full", "w");
    fputs("lost", file);
    report("full", fclose(file));
}

static ssize_t keep_text(void *cookie, const char *text, size_t size) {
    memcpy(cookie, text, size);
    ((char *)cookie)[size] = 0;
    return (ssize_t)size;
}

static void in_memory(void) {
    FILE *file = fopencookie(line, "w", (cookie_io_functions_t){.write = keep_text});
    fputs("cookie", file);
    report("cookie", fclose(file));
    file = fmemopen((char[]){"memory"}, 6, "r");
    report("memory", fscanf(file, "%200s", line));
    fclose(file);
}

static void commands(void) {
    FILE *file = popen("sleep 0.05; echo child; exit 3", "r");
    report("popen", fscanf(file, "%200s", line));
    report("pclose", pclose(file));
    file = popen("wc -c >count", "w");
    for (int number = 0; number < 100000; number++) fwprintf(file, L"%d", number), fprintf(file, "%d", number);
    report("pclose", pclose(file));
    file = fopen("count", "r");
    report("count", fscanf(file, "%200s", line));
    fclose(file);
}

static void on_alarm(int number) { (void)number; }

static void failures(void) {
    FILE *reader, *writer;
    open_pipe(&reader, &writer);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    report("interrupted", getc(reader));
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    clearerr(reader);
    fcntl(fileno(reader), F_SETFL, O_NONBLOCK);
    report("would block", getc(reader));
    fclose(reader);
    signal(SIGPIPE, SIG_IGN);
    fputs("nobody", writer);
    report("broken", fclose(writer));
}

static void note_cleanup(void *unused) { (void)unused, strcpy(line, "cleaned up"); }

static void *read_for_ever(void *reader) {
    pthread_cleanup_push(note_cleanup, NULL);
    getc(reader);
    pthread_cleanup_pop(0);
    return NULL;
}

/* The unwinder has to get through every frame between the program and the system call. */
static void cancellation(void) {
    FILE *reader, *writer;
    pthread_t thread;
    void *result;
    open_pipe(&reader, &writer);
    pthread_create(&thread, NULL, read_for_ever, reader);
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    report("cancelled", result == PTHREAD_CANCELED);
    report("unlocked", ftrylockfile(reader));
}

int main(void) {
    errno = 0;
    files();
    in_memory();
    commands();
    failures();
    cancellation();
    /* Both processes flush what is still in the buffer. */
    if (fork() == 0) exit(0);
    wait(NULL);
    puts("done");
    return 0;
}
