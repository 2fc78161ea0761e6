"""Points its frame's link to its caller at several kinds of nonsense, and works meanwhile. For 3.11."""
import ctypes
import mmap
import sys
import time

FRAME_OF_OBJECT, PREVIOUS = 24, 48


def damaged(pick):
    frame = ctypes.c_size_t.from_address(id(sys._getframe()) + FRAME_OF_OBJECT).value
    link = ctypes.c_size_t.from_address(frame + PREVIOUS)
    true, until = link.value, time.thread_time() + 0.05
    link.value = pick(frame, true)
    while time.thread_time() < until:
        sum(range(10000))
    link.value = true


def intact():
    until = time.thread_time() + 0.1
    while time.thread_time() < until:
        sum(range(10000))


gone = mmap.mmap(-1, 1 << 24)
unmapped = ctypes.addressof(ctypes.c_char.from_buffer(gone))
gone.close()
noise = ctypes.create_string_buffer(bytes(range(1, 3)) * 500)
for pick in (lambda *_: 0, lambda *_: 8, lambda *_: unmapped, lambda *_: ctypes.addressof(noise),
             lambda frame, _: frame, lambda _, true: true + 8, lambda *_: (1 << 64) - 8):
    damaged(pick)
intact()
print("survived")
