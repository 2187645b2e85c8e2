/* Every OpenMP construct that the recorder knows. The output does not depend on the team's size. */
#include <omp.h>
#include <stdio.h>

static long sum;
static volatile int twenty = 20;

static void add(long amount) { __atomic_fetch_add(&sum, amount, __ATOMIC_RELAXED); }

static void report(const char *what) {
    printf("%s %ld\n", what, sum);
    sum = 0;
}

static void loops(void) {
    const int n = twenty;
    const unsigned long long wide = (unsigned long long)n;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 20; i++) add(i);
#pragma omp parallel for schedule(guided)
    for (int i = 0; i < 20; i++) add(i);
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < 20; i++) add(i);
#pragma omp parallel
    {
#pragma omp for schedule(static)
        for (int i = 0; i < n; i++) add(i);
#pragma omp for schedule(monotonic : dynamic) nowait
        for (int i = 0; i < n; i++) add(i);
#pragma omp for schedule(guided, 2)
        for (unsigned long long i = 0; i < wide; i++) add((long)i);
#pragma omp for schedule(runtime)
        for (int i = 0; i < n; i++) add(i);
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < n; i++) {
#pragma omp ordered
            sum = sum * 3 % 1000003 + i;
        }
#pragma omp for ordered(1)
        for (int i = 1; i < n; i++) {
#pragma omp ordered depend(sink : i - 1)
            sum = sum * 5 % 1000003 + i;
#pragma omp ordered depend(source)
        }
#pragma omp barrier
    }
    report("loops");
}

static void sections_and_singles(void) {
#pragma omp parallel sections
    {
#pragma omp section
        add(1);
#pragma omp section
        add(2);
    }
#pragma omp parallel
    {
        int copied = 0;
#pragma omp sections
        {
#pragma omp section
            add(4);
#pragma omp section
            add(8);
        }
#pragma omp single
        add(16);
#pragma omp single copyprivate(copied)
        copied = 32;
#pragma omp master
        add(copied);
#pragma omp single nowait
        add(64);
    }
    report("sections");
}

static void locks(void) {
    omp_lock_t lock;
    omp_nest_lock_t nested;
    long double real = 0;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nested);
#pragma omp parallel for
    for (int i = 0; i < 20; i++) {
#pragma omp critical
        add(1);
#pragma omp critical(ledger)
        add(2);
#pragma omp atomic
        real += 1;
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nested);
        add(omp_test_nest_lock(&nested));
        omp_unset_nest_lock(&nested);
        omp_unset_nest_lock(&nested);
    }
    add(omp_test_lock(&lock) ? (long)real : -1);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) add(omp_test_lock(&lock));
    omp_unset_lock(&lock);
    report("locks");
}

/* fibonacci(6) makes 24 tasks. */
static long fibonacci(int n) {
    long a = 0, b = 0;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 3)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

static void tasks(void) {
    long reduced = 0, first = 0;
#pragma omp parallel
#pragma omp single
    {
        struct { _Alignas(128) long cells[200]; } large = {{[199] = 7}};
        add(fibonacci(6));
#pragma omp taskgroup
        {
#pragma omp task firstprivate(large)
            add(large.cells[199]);
#pragma omp task untied
            {
#pragma omp taskyield
                add(1);
            }
        }
#pragma omp task depend(out : first) shared(first)
        first = 100;
#pragma omp task depend(in : first) shared(first)
        add(first);
#pragma omp taskloop num_tasks(4) reduction(+ : reduced)
        for (int i = 0; i < 20; i++) reduced += i;
    }
#pragma omp parallel reduction(task, + : reduced)
#pragma omp single nowait
#pragma omp task in_reduction(+ : reduced)
    reduced += 1000;
    add(reduced);
    report("tasks");
}

static void nesting(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
#pragma omp parallel num_threads(2)
    add(1);
    /* These tasks run in the region's last barrier, and start regions from there. */
#pragma omp parallel num_threads(2)
    {
#pragma omp task
#pragma omp parallel num_threads(2)
        add(10);
    }
    report("nesting");
}

int main(void) {
    loops();
    sections_and_singles();
    locks();
    tasks();
    nesting();
    return 0;
}
