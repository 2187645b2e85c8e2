// Planted causes in a pool of oneTBB, which shares its work out anew and yields before it sleeps.
#include "planted.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

int main(int argc, char **argv) {
    choose(argc, argv);
    const int size = team_size();
    const int items = 32 * size;
    tbb::global_control limit(tbb::global_control::max_allowed_parallelism, size);
    for (int round = 0; round < 10; round++) {
        if (is("serial"))
            planted(25000);
        tbb::parallel_for(0, items, [=](int item) {
            if (is("item") && item == items - 1)
                planted(60000);
            common(1500);
        });
    }
}
