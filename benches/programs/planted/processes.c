/* Planted causes among processes: forked workers, a pipeline that a shell starts, and the steps of a makefile. */
#include "planted.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void pass(ssize_t moved) {
    if (moved != 1)
        exit(1);
}

static void reap_all(void) {
    while (wait(NULL) > 0)
        continue;
}

/* The parent tells each worker when a round begins, and hears from it when that is over. */
static void pool(int size) {
    int sockets[MOST_WORKERS][2];
    char token = 0;
    for (int member = 0; member < size; member++) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[member]) != 0)
            exit(1);
        if (fork() != 0)
            continue;
        for (int round = 0; round < rounds(); round++) {
            pass(read(sockets[member][1], &token, 1));
            round_of(member, size, round, units_in_round());
            pass(write(sockets[member][1], &token, 1));
        }
        _exit(0);
    }
    for (int round = 0; round < rounds(); round++) {
        if (is("serial"))
            planted(units_in_round() / 2);
        for (int member = 0; member < size; member++)
            pass(write(sockets[member][0], &token, 1));
        for (int member = 0; member < size; member++)
            pass(read(sockets[member][0], &token, 1));
    }
    reap_all();
}

/* Each round has processes of its own. */
static void waves(int size) {
    for (int round = 0; round < 8; round++) {
        for (int member = 0; member < size; member++) {
            if (fork() != 0)
                continue;
            if (is("waves") && member == round % size)
                planted(40000);
            common(60000);
            _exit(0);
        }
        reap_all();
    }
}

/* A stage of a pipeline, which passes blocks through stdio. */
static void stage(int is_first, int is_slow) {
    static char block[1 << 14];
    for (int item = 0; item < 200; item++) {
        if (!is_first)
            pass((ssize_t)fread(block, sizeof block, 1, stdin));
        if (is_slow)
            planted(4000);
        common(2000);
        pass((ssize_t)fwrite(block, sizeof block, 1, stdout));
    }
}

int main(int argc, char **argv) {
    choose(argc, argv);
    if (strstr(chosen, "stage"))
        stage(strstr(chosen, "first") != NULL, strstr(chosen, "slow") != NULL);
    else if (is("step"))
        common(100000);
    else if (is("long-step"))
        planted(1800000);
    else if (strstr(chosen, "waves"))
        waves(team_size());
    else
        pool(team_size());
    return 0;
}
