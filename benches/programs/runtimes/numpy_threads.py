"""Two threads in numpy, which lets go of the GIL. One of them also calls the planted `rank_cells`."""

import threading

import numpy

BARRIER = threading.Barrier(2)


def work(is_late: bool) -> None:
    cells = numpy.random.default_rng(1).random(2_000_000)

    def smooth() -> None:
        for _ in range(4):
            numpy.sin(cells)

    def rank_cells() -> None:
        numpy.argsort(cells[:700_000], kind="stable")

    for _ in range(12):
        smooth()
        if is_late:
            rank_cells()
        BARRIER.wait()


threads = [threading.Thread(target=work, args=(number == 1,)) for number in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
