/* Does what its arguments say: local=FILE, lazy=FILE, global=FILE, call=FUNCTION, close=, replace=FILE, exists=SYMBOL. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void omp_set_lock(void *) __attribute__((weak));
void GOMP_barrier(void) __attribute__((weak));

int main(int count, char **arguments) {
    void *library = RTLD_DEFAULT;
    for (int i = 1; i < count; i++) {
        const char *verb = strtok(arguments[i], "=");
        const char *object = strtok(NULL, "");
        if (!strcmp(verb, "local")) library = dlopen(object, RTLD_NOW);
        if (!strcmp(verb, "lazy")) library = dlopen(object, RTLD_LAZY);
        if (!strcmp(verb, "global") && !dlopen(object, RTLD_NOW | RTLD_GLOBAL)) return 1;
        if (!strcmp(verb, "close")) dlclose(library);
        if (!strcmp(verb, "replace")) rename(object, "plugin.so");
        if (!strcmp(verb, "exists")) printf("%d ", dlsym(RTLD_DEFAULT, object) != NULL);
        if (!strcmp(verb, "weak")) printf("%d %d ", omp_set_lock != NULL, GOMP_barrier != NULL);
        if (!strcmp(verb, "call")) {
            long (*function)(void);
            *(void **)&function = dlsym(library, object);
            if (!function) return 1;
            printf("%ld ", function());
        }
    }
    return 0;
}
