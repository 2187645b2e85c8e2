/* Runs a shell command in a terminal of its own, prints what that shows, and ends with the command's status. */

#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int screen = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (argc != 2 || screen < 0 || grantpt(screen) != 0 || unlockpt(screen) != 0) return 99;
    int terminal = open(ptsname(screen), O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0) return 99;
    pid_t shell = fork();
    if (shell == 0) {
        dup2(terminal, STDOUT_FILENO);
        dup2(terminal, STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", argv[1], (char *)NULL);
        _exit(99);
    }
    close(terminal);

    char shown[4096];
    ssize_t length;
    while ((length = read(screen, shown, sizeof shown)) > 0) fwrite(shown, 1, (size_t)length, stdout);
    int status;
    return waitpid(shell, &status, 0) == shell && WIFEXITED(status) ? WEXITSTATUS(status) : 99;
}
