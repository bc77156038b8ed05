"""Allocates blocks of sizes from 7000 on in many ways, and prints what traceback says of each."""

import asyncio
import ctypes
import functools
import json
import os
import sys
import threading
import traceback

malloc = ctypes.CDLL(None).malloc  # gives up the GIL
sizes = iter(range(7000, 8000))


def report(size):
    stack = [
        [getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_code.co_filename, line]
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    os.write(1, json.dumps([size, stack]).encode() + b"\n")
    return size


def allocate(*_):
    return malloc(report(next(sizes)))


class Cache:
    def __init__(self):
        allocate()

    @property
    def size(self):
        return allocate(
            "a call",
            "of several lines",
        )

    def __del__(self):
        allocate()


def größe_数_𠀀():
    allocate()


def numbers():
    yield allocate()
    try:
        yield from (allocate() for _ in range(2))
    except KeyError:
        allocate()


async def inner():
    await asyncio.sleep(0)
    allocate()


async def outer():
    await asyncio.gather(inner(), inner())
    await inner()


def recurse(levels):
    return recurse(levels - 1) if levels else allocate()


def through_native_code():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare(compare_items))


def compare_items(left, right):
    return allocate() and 0


def often():
    """Until the tracer remembers the stack, and the interpreter has specialised the code."""
    free = ctypes.CDLL(None).free
    malloc.restype, free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    for i in range(3000):
        free(malloc(report(next(sizes)) if i % 500 == 0 else 600))
        free(malloc(report(next(sizes)) if i % 500 == 0 else 600))


def replaced_code():
    """Each function takes the memory of the last, and differs in one thing only."""
    for i in range(90):
        name, file, gap = f"made_{i // 3 % 3}", f"<made {i // 9}>", "\n" * (i % 3)
        source = f"def {name}(f, size):\n pass\n{gap} return f(report(size))"
        names = {"report": report}
        exec(compile(source, file, "exec"), names)
        names.pop(name)(malloc, next(sizes))


def main():
    Cache().size  # noqa: B018
    größe_数_𠀀()
    sorted([1], key=functools.partial(lambda _: [allocate() for _ in "a"]))
    generator = numbers()
    next(generator), next(generator), next(generator)
    try:
        generator.throw(KeyError)
    except StopIteration:
        allocate()
    asyncio.run(outer())
    recurse(30)
    through_native_code()
    often()
    replaced_code()
    exec(compile("allocate()", "caf\udce9.py", "exec"))

    threads = [threading.Thread(target=recurse, args=[i]) for i in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if os.fork() == 0:
        allocate()
        os._exit(0)
    os.wait()


main()
