"""Waits beneath frames of many kinds, and prints what Python itself says the stack is at each wait."""

import asyncio
import ctypes
import json
import os
import sys
import threading

STACKS = []
# time.sleep gives a deadline, which on a busy machine may pass before the call. It is then no wait.
sleep_microseconds = ctypes.CDLL(None).usleep


def wait_here():
    frames = []
    frame = sys._getframe()
    while frame and not frame.f_code.co_filename.endswith("threading.py"):
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, code.co_firstlineno])
        frame = frame.f_back
    STACKS.append(frames[::-1])
    sleep_microseconds(1000)


class Grid:
    def __init__(self, waits):
        if waits:
            wait_here()

    def größe(self):
        wait_here()

    def 計算(self):
        wait_here()


def generator():
    yield wait_here()


async def coroutine():
    await asyncio.sleep(0)
    wait_here()


def compare(_one, _other):
    wait_here()
    return 0


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def deep(levels):
    """Each level is a function of its own, since call paths fold recursion."""
    names = {"level_0": wait_here}
    for level in range(1, levels):
        exec(compile(f"def level_{level}(): level_{level - 1}()", "levels.py", "exec"), names)  # noqa: S102
    names[f"level_{levels - 1}"]()


def short_lived():
    """Each is freed before the next is made, which then gets its address."""
    for number in range(40):
        names = {"wait_here": wait_here}
        exec(compile(f"def made_{number}(): wait_here()", "made.py", "exec"), names)  # noqa: S102
        names.pop(f"made_{number}")()


def in_thread():
    wait_here()


def in_child():
    wait_here()
    print(json.dumps(STACKS[-1:]), flush=True)
    os._exit(0)


def main():
    for number in range(200):
        grid = Grid(number == 199)
    grid.größe()
    grid.計算()
    list(generator())
    asyncio.run(coroutine())
    sort_in_c()
    deep(150)
    short_lived()
    if os.fork() == 0:
        in_child()
    os.wait()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    print(json.dumps(STACKS))


main()
