// Planted causes behind the waits of C++20, none of which calls pthreads.
#include "planted.h"

#include <barrier>
#include <future>
#include <latch>
#include <semaphore>
#include <thread>
#include <vector>

template <typename Work> static void in_team(int size, Work work) {
    std::vector<std::jthread> threads;
    for (int member = 0; member < size; member++)
        threads.emplace_back(work, member);
}

static void with_barrier(int size) {
    std::barrier barrier(size);
    in_team(size, [&](int member) {
        for (int round = 0; round < rounds(); round++) {
            round_of(member, size, round, units_in_round());
            barrier.arrive_and_wait();
        }
    });
}

// Each round has threads of its own.
static void with_futures(int size) {
    for (int round = 0; round < rounds(); round++) {
        std::vector<std::future<void>> results;
        for (int member = 0; member < size; member++)
            results.push_back(std::async(std::launch::async, [=] {
                if (is("futures") && member == round % size)
                    planted(units_in_round() / 2);
                common(units_in_round());
            }));
        for (auto &result : results)
            result.get();
    }
}

static void with_latch(int size) {
    std::latch loaded(1);
    in_team(size, [&](int member) {
        if (member == 0) {
            planted(300000);
            loaded.count_down();
        }
        loaded.wait();
        common(400000);
    });
}

static void with_semaphore(int size) {
    const int items = 40;
    std::counting_semaphore<> produced(0);
    in_team(size, [&](int member) {
        for (int item = 0; item < items; item++) {
            if (member == 0) {
                planted(20000);
                produced.release(size - 1);
            } else {
                produced.acquire();
                common(5000);
            }
        }
    });
}

int main(int argc, char **argv) {
    choose(argc, argv);
    if (is("futures") || is("even-futures"))
        with_futures(team_size());
    else if (is("latch"))
        with_latch(team_size());
    else if (is("semaphore"))
        with_semaphore(team_size());
    else
        with_barrier(team_size());
}
