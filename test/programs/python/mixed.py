"""Python under C under Python; a thread in C without the GIL; and a sleep, whose length it prints."""
import random
import threading
import time
import zlib


def f(x):
    total = 0
    for i in range(100):
        total += i * x
    return total


def caller():
    while time.thread_time() < 0.35:
        sorted(range(100), key=f)


def squeeze():
    data = random.Random(1).randbytes(1 << 18).hex().encode()
    while time.thread_time() < 0.3:
        zlib.compress(data)


def nap():
    began = time.monotonic()
    time.sleep(0.4)
    return time.monotonic() - began


thread = threading.Thread(target=squeeze)
thread.start()
caller()
thread.join()
print(1000 * nap())
