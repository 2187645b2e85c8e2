/* Replaces the functions that map memory, as UCX does, and never expects anyone else to call them. */
#include <stdlib.h>
#include <time.h>

#define FORBID(name) void name(void) { abort(); }
FORBID(mmap)
FORBID(mmap64)
FORBID(munmap)
FORBID(mprotect)
FORBID(madvise)

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) {
    }
    return 0;
}
