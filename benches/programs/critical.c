/* As many critical sections as the argument says. One thread, so that contention adds no noise. */
#include <stdlib.h>

int main(int count, char **arguments) {
    const long sections = count > 1 ? atol(arguments[1]) : 0;
    long entered = 0;
#pragma omp parallel for num_threads(1)
    for (long i = 0; i < sections; i++) {
#pragma omp critical
        entered++;
    }
    return entered != sections;
}
