// Runs code that it has generated, and names that in a map as the argument says: `fresh`, `stale` or `none`.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <utime.h>

// Counts its argument down to 0.
#ifdef __aarch64__
static const unsigned LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char LOOP[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

int main(int count, char **arguments) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count != 2 || code == MAP_FAILED) return 1;
    memcpy(code, LOOP, sizeof LOOP);
    __builtin___clear_cache(code, code + sizeof LOOP);
    while (clock() < CLOCKS_PER_SEC / 3) ((void (*)(long))code)(1000000);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    if (strcmp(arguments[1], "none") != 0) {
        FILE *map = fopen(path, "w");
        if (!map) return 1;
        fprintf(map, "%lx 40 thrown_away\nnot an entry\n%lx 20 JS:*count_down /app/loop.js:3:9\n", (long)code, (long)code);
        fclose(map);
    }
    if (strcmp(arguments[1], "stale") == 0) utime(path, &(struct utimbuf){1, 1});
    printf("%s", path);
    return 0;
}
