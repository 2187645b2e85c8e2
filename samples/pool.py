"""The program of docs/guides/python.md. Two workers share four images, of which one also needs repair."""

import multiprocessing


def smooth(pixels: int) -> int:
    total = 0
    for pixel in range(pixels):
        total += pixel % 7
    return total


def repair(pixels: int) -> int:
    total = 0
    for pixel in range(4 * pixels):
        total += pixel * pixel % 11
    return total


def process(image: int) -> int:
    pixels = 4_000_000
    return smooth(pixels) + (repair(pixels) if image == 3 else 0)


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        pool.map(process, range(4), chunksize=1)
