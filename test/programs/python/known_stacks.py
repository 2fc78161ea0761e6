"""known_stacks.py SEED: reaches leaves in random ways, on two threads, and prints each one's stack."""
import asyncio
import ctypes
import json
import random
import sys
import threading
import time

truths = {}


def plain(go):
    go()


def by_sort(go):
    sorted([0], key=lambda _: go())


def by_init(go):
    class Made:
        def __init__(self):
            go()
    Made()


def by_property(go):
    class Holder:
        @property
        def value(self):
            return go()
    return Holder().value


def by_generators(go):
    def inner():
        yield go()

    def outer():
        yield from inner()
    for _ in outer():
        pass


def by_generator_in_c(go):
    list(go() for _ in [0])


def by_coroutines(go):
    async def inner():
        await asyncio.sleep(0)
        go()

    async def outer():
        await inner()
    task = outer()
    task.send(None)
    try:
        task.send(None)
    except StopIteration:
        pass


def by_throw(go):
    def inner():
        try:
            yield
        except KeyError:
            go()
        yield

    def outer():
        yield from inner()
    started = outer()
    next(started)
    started.throw(KeyError)


def by_callback(go):
    ctypes.CFUNCTYPE(None)(lambda: go() and None)()


def by_handler(go):
    try:
        raise ValueError
    except ValueError:
        go(
        )


WAYS = [plain, by_sort, by_init, by_property, by_generators, by_generator_in_c, by_coroutines, by_callback,
        by_handler, by_throw]


def tiny(x):
    return x


def counted():
    yield from range(20)


def busy():
    """Does little but enter and leave frames, which is when they are half built."""
    until = time.thread_time() + 0.02
    while time.thread_time() < until:
        for i in range(20):
            tiny(i)
        sorted(counted(), key=tiny)


def note_truth(name):
    frames, frame = [], sys._getframe(2)
    while frame:
        code = frame.f_code
        frames.insert(0, (getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno))
        frame = frame.f_back
    truths[name] = frames


def work(seed):
    chance = random.Random(seed)
    for number in range(20):
        name, names = f"leaf_{seed}_{number}", dict(globals())
        exec(f"def {name}():\n note_truth({name!r})\n busy()", names)
        go = names[name]
        for way in chance.choices(WAYS, k=chance.randint(1, 12)):
            go = (lambda way, go: lambda: way(go))(way, go)
        go()


thread = threading.Thread(target=work, args=[int(sys.argv[1]) + 1])
thread.start()
work(int(sys.argv[1]))
thread.join()
print(json.dumps(truths))
