"""Work for a recorder to leave unharmed. The argument names the function to run."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def clustering():
    import numpy
    from sklearn.cluster import KMeans

    points = numpy.random.default_rng(1).normal(size=(5000, 8))
    print(round(KMeans(4, n_init=2, random_state=0).fit(points).inertia_, 3))
    print(round(float(numpy.linalg.svd(points.T @ points)[1][0]), 3))


def processes():
    for method in ["fork", "spawn", "forkserver"]:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(sum(pool.map(abs, range(-100, 100))))


def threads():
    def echo(number):
        return int(subprocess.check_output(["echo", str(number)]))

    with ThreadPoolExecutor(4) as pool:
        print(sum(pool.map(echo, range(40))))
    sys.exit(3)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
