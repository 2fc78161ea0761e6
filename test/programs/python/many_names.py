"""Runs functions with ever new names, and prints how many KB its memory grew in the second half."""
import re
import time


def spin():
    until = time.thread_time() + 0.0005
    while time.thread_time() < until:
        pass


def private_kb():
    with open("/proc/self/status") as status:
        return int(re.search(r"RssAnon:\s*(\d+)", status.read())[1])


def make(first):
    for number in range(first, first + 600):
        go = spin
        for level in range(10):
            go = type(spin)((lambda: inner()).__code__.replace(  # noqa: F821
                co_filename=f"/{'x' * 900}/{number}_{level}.py"), {"inner": go})
        go()


make(0)
before = private_kb()
make(600)
print(private_kb() - before)
