/* Starts and ends a layer as Khronos's loader has since 2026, over a driver that only has clFinish. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

enum { SLOTS = 149, FINISH = 47, API_VERSION = 0x4240 };

typedef int32_t (*finish_call)(void *);

static int32_t finish(void *queue) { return queue ? -36 : 0; }

int main(void) {
    int32_t (*info)(uint32_t, size_t, void *, size_t *), (*end)(void);
    int32_t (*start)(uint32_t, const finish_call *, uint32_t *, const finish_call **, const uint64_t *);
    void *layer = dlopen(getenv("OPENCL_LAYERS"), RTLD_NOW);
    *(void **)&info = dlsym(layer, "clGetLayerInfo");
    *(void **)&start = dlsym(layer, "clInitLayerWithProperties");
    *(void **)&end = dlsym(layer, "clDeinitLayer");

    const finish_call driver[SLOTS] = {[FINISH] = finish}, *table = NULL;
    uint32_t version = 0, count = 0;
    if (!info || !start || !end || info(API_VERSION, sizeof version, &version, NULL) || version != 100) return 1;
    return start(SLOTS, driver, &count, &table, NULL) || count != SLOTS || table[FINISH](NULL) || end();
}
