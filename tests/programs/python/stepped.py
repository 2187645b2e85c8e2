"""Runs calls, generators, exceptions and callbacks while `stepper.so` has the stack walked at every instruction."""

import ctypes


class Cell:
    def __init__(self, value):
        self.value = value

    def __lt__(self, other):
        return self.value < other.value


def values():
    for value in range(3):
        try:
            yield 1 // value
        except ZeroDivisionError:
            yield 7


async def coroutine():
    return [Cell(value) for value in values()]


def stepped():
    try:
        coroutine().send(None)
    except StopIteration as result:
        return [cell.value for cell in sorted(result.value)]


stepper = ctypes.PyDLL("./stepper.so")
stepper.start_stepping()
found = stepped(), stepped()
steps = stepper.stop_stepping()
print(found, steps > 10_000)
