"""One thread keeps the GIL in C while it sleeps, and then in Python, and another wants it.
A third waits for a lock and a fourth for work."""
import ctypes
import queue
import threading
import time

done, lock, jobs = False, threading.Lock(), queue.Queue()


def starved():
    while not done:
        time.sleep(0.001)


def locked_out():
    with lock:
        pass


def hog():
    ctypes.PyDLL(None).usleep(400_000)


def compute():
    while time.thread_time() < 0.4:
        pass


threads = [threading.Thread(target=target) for target in (starved, locked_out, jobs.get)]
with lock:
    for thread in threads:
        thread.start()
    hog()
    compute()
done = True
jobs.put(None)
for thread in threads:
    thread.join()
