// Tasks whose data libgomp copies or writes to, an exception, and names to demangle.
#include <omp.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace shapes {
__attribute__((noinline)) void refuse(int sides) {
    if (sides < 3) throw std::invalid_argument("too few sides");
}
__attribute__((noinline)) int after_refusal() { return 1; }
}  // namespace shapes

int main() {
    const std::string text(100, 'x');
    long sum = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task firstprivate(text) shared(sum)
        sum += static_cast<long>(text.size());
#pragma omp taskwait
#pragma omp taskloop firstprivate(text) num_tasks(5) reduction(+ : sum)
        for (int i = 0; i < 10; i++) sum += i * static_cast<long>(text.size());
        // With a copy function, libgomp would put all these tasks on the stack at once.
#pragma omp taskloop grainsize(1) reduction(+ : sum)
        for (int i = 0; i < 50000; i++) sum += 1;
        omp_event_handle_t plain, copied;
#pragma omp task detach(plain)
        omp_fulfill_event(plain);
#pragma omp task detach(copied) firstprivate(text)
        if (text.size() == 100) omp_fulfill_event(copied);
#pragma omp taskwait
    }
    try {
        shapes::refuse(2);
    } catch (const std::invalid_argument &) {
        sum += shapes::after_refusal();
    }
    std::printf("%ld\n", sum);
}
