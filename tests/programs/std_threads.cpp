// The main thread waits 100 ms each at a mutex, at a condition and in a join.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;

int main() {
    std::timed_mutex held;
    std::mutex guard;
    std::condition_variable changed;
    std::atomic<bool> started{false};
    bool done = false;
    std::thread worker([&] {
        {
            std::lock_guard<std::timed_mutex> holding(held);
            started = true;
            std::this_thread::sleep_for(100ms);
        }
        std::this_thread::sleep_for(100ms);
        {
            std::lock_guard<std::mutex> guarding(guard);
            done = true;
        }
        changed.notify_all();
        std::this_thread::sleep_for(100ms);
    });
    while (!started) std::this_thread::yield();
    const bool locked = held.try_lock_for(60s);
    std::unique_lock<std::mutex> guarding(guard);
    changed.wait_for(guarding, 60s, [&] { return done; });
    guarding.unlock();
    worker.join();
    return !locked;
}
