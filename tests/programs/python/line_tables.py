"""Prints, for each code object of a large module, its first line, its table of lines and the line of each instruction."""

import argparse
import dis
import json
import sys
import types


def lines_of(code):
    lines = [None] * (len(code.co_code) // 2)
    if hasattr(code, "co_lines"):
        ranges = code.co_lines()
    else:
        ranges = [(start, len(code.co_code), line) for start, line in dis.findlinestarts(code)]
    for start, end, line in ranges:
        lines[start // 2 : end // 2] = [line] * ((end - start) // 2)
    return lines


def describe(code):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    yield code.co_firstlineno, list(table), lines_of(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from describe(constant)


with open(argparse.__file__, encoding="utf-8") as source:
    json.dump(list(describe(compile(source.read(), "argparse.py", "exec"))), sys.stdout)
