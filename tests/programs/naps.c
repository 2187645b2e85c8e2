/* Takes so many naps of a millisecond. With `crash` or `fail`, it ends in that way after a third of them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments) {
    int naps = atoi(arguments[1]);
    for (int i = 0; i < naps; i++) {
        if (count > 2 && i == naps / 3 && !strcmp(arguments[2], "crash")) abort();
        if (count > 2 && i == naps / 3) return 1;
        usleep(1000);
    }
    return 0;
}
