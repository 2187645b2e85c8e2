/* The slow program of docs/guides/slow-program.md. Each particle is compared with those before it, so later ones take longer. */
#include <stdio.h>

enum { COUNT = 8000, STEPS = 12 };

static double position[COUNT], force[COUNT];

static double pull_of_earlier(int particle) {
    double sum = 0;
    for (int other = 0; other < particle; other++) {
        double distance = position[particle] - position[other];
        sum += distance / (1 + distance * distance);
    }
    return sum;
}

int main(void) {
    for (int particle = 0; particle < COUNT; particle++)
        position[particle] = particle;
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel for schedule(static)
        for (int particle = 0; particle < COUNT; particle++)
            force[particle] = pull_of_earlier(particle);
        for (int particle = 0; particle < COUNT; particle++)
            position[particle] -= 0.01 * force[particle];
    }
    printf("%.3f\n", position[COUNT - 1]);
    return 0;
}
