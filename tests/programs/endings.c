/* Built with -finstrument-functions. It calls `step` ten times, then does what its argument says. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf escape;
static volatile sig_atomic_t alarms;

static void step(void) {}
static void in_child(void) {}
static void after_jump(void) {}
static void thrower(void) { longjmp(escape, 1); }
static void middle(void) { thrower(); }
static void leave(void) { exit(3); }
static void on_alarm(int signal) { alarms += signal > 0; }
static void on_term(int signal) { _exit(signal + 27); }
static void *in_thread(void *nothing) { pthread_exit(nothing); }

static void many_threads(void) {
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
}

static void children(char *program) {
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            if (i == 1) execl(program, program, "return", (char *)NULL);
            in_child();
            exit(0);
        }
        wait(NULL);
    }
    step();
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "return";
    errno = EDOM;
    for (int i = 0; i < 10; i++) step();
    if (!strcmp(mode, "long"))
        for (int i = 0; i < 400000; i++) step();
    printf("errno %s\n", errno == EDOM ? "kept" : "changed");
    if (!strcmp(mode, "handle")) signal(SIGTERM, on_term);
    fflush(stdout);

    if (!strcmp(mode, "exit")) leave();
    if (!strcmp(mode, "_exit")) _exit(4);
    if (!strcmp(mode, "crash")) raise(SIGSEGV);
    if (!strcmp(mode, "kill")) raise(SIGKILL);
    if (!strcmp(mode, "handle")) sleep(30);
    if (!strcmp(mode, "threads")) many_threads();
    if (!strcmp(mode, "children")) children(arguments[0]);
    if (!strcmp(mode, "jump")) {
        if (!setjmp(escape)) middle();
        after_jump();
    }
    if (!strcmp(mode, "alarms")) {
        struct itimerval often = {{0, 100}, {0, 100}}, never = {{0, 0}, {0, 0}};
        struct sigaction action = {.sa_handler = on_alarm};
        sigaction(SIGALRM, &action, NULL);
        setitimer(ITIMER_REAL, &often, NULL);
        while (alarms < 100) step();
        setitimer(ITIMER_REAL, &never, NULL);
    }
    return 0;
}
