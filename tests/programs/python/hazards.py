"""hazards.py LIBRARY: calls hazards.c, and ends while daemon threads are still allocating."""

import ctypes
import sys
import threading

library = ctypes.CDLL(sys.argv[1])


def word_at(address):
    return ctypes.c_void_p.from_address(address).value


def spoil():
    """The offsets are those of a thread state's _PyCFrame, and of a frame object's own frame."""
    minor = sys.version_info.minor
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    state, frame, code = ctypes.pythonapi.PyThreadState_Get(), sys._getframe(), spoil.__code__
    parts = {state: 184, id(code): type(code).__basicsize__}
    parts |= {id(frame): 104} if minor == 10 else {word_at(id(frame) + 24): 80}
    parts |= {word_at(state + (48 if minor == 10 else 56)): 16} if minor <= 12 else {}
    name = getattr(code, "co_qualname", code.co_name)
    parts |= {id(text): 40 for text in (name, code.co_filename, code.co_linetable)}
    spoil_each_word = ctypes.PyDLL(sys.argv[1]).spoil_each_word
    spoil_each_word.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
    for address, size in parts.items():
        spoil_each_word(address, size, id(None))
    library.allocate(7002)


def descend(levels, at_bottom):
    """Deep enough to map and unmap further room for frames."""
    return descend(levels - 1, at_bottom) if levels else at_bottom()


def churn():
    for i in range(200):
        exec(f"def made_{i}(): yield sorted([1, 2], key=lambda x: x)\nlist(made_{i}())", {})


spoil()
library.interrupt_every(2000)
for _ in range(10):
    descend(300, churn)
library.interrupt_every(0)
for _ in range(3):
    threading.Thread(target=descend, args=[150, library.allocate_for_ever], daemon=True).start()
churn()
