"""Threads whose truth is planted. The argument picks the case. All work goes by a thread's own time on a core."""

import hashlib
import queue
import select
import socket
import sys
import threading
import time

DATA = bytes(1 << 20)


def in_python(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        total = 0
        for number in range(20_000): total += number * number


def without_gil(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        hashlib.sha256(DATA)


def run(*jobs):
    threads = [threading.Thread(target=job) for job in jobs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def fight():
    run(lambda: in_python(0.6), lambda: in_python(0.6))


def alone():
    """The first thread waits for the GIL inside `start`, and has nothing to do."""
    run(lambda: sum(range(30_000_000)))


def side_by_side():
    """The two never run Python at once, and would have to if `digest` were gone."""

    def digest():
        without_gil(0.6)

    def second():
        digest()
        in_python(0.6)

    run(lambda: in_python(0.6), second)


def locked():
    lock = threading.Lock()

    def update():
        without_gil(0.02)

    def work():
        for _ in range(20):
            with lock:
                update()
            without_gil(0.005)

    run(work, work)


def queued():
    items = queue.Queue()

    def produce():
        without_gil(0.03)

    def producer():
        for item in range(30):
            produce()
            items.put(item)

    def consumer():
        for _ in range(30):
            items.get()
            without_gil(0.01)

    run(producer, consumer)


def relayed():
    """An event loop with a time-out hands each item on."""
    near, far = socket.socketpair()
    items = queue.Queue()

    def produce():
        without_gil(0.03)

    def producer():
        for _ in range(30):
            produce()
            near.send(b"x")

    def loop():
        for _ in range(30):
            while not select.select([far], [], [], 0.02)[0]:
                pass
            items.put(far.recv(1))

    run(producer, loop, lambda: [items.get() for _ in range(30)])


def late_start():
    import slow_import  # noqa: F401

    def straggle():
        without_gil(0.15)

    run(lambda: without_gil(0.1), lambda: (without_gil(0.1), straggle()))


globals()[sys.argv[1]]()
