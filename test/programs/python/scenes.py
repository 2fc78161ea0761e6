"""scenes.py NAME: one of several short runs."""
import multiprocessing
import os
import signal
import sys
import time


def spin(seconds=0.15):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(1000))


def in_child():
    spin()


def children():
    spin()
    for method in "fork", "spawn":
        child = multiprocessing.get_context(method).Process(target=in_child)
        child.start()
        child.join()


def killed():
    spin()
    os.kill(os.getpid(), signal.SIGKILL)


def deep(depth=300):
    return deep(depth - 1) if depth else spin()


def odd_names():
    for name, file in ("größe", "/é.py"), ("関数", "/\udcff\U0001f600.py"), ("n" * 5000 + "end", "f" * 5000):
        code = in_child.__code__.replace(co_name=name, co_filename=file)
        type(spin)(code.replace(co_qualname=name) if sys.version_info >= (3, 11) else code, globals())()


def long_table():
    exec(compile("x = [len(''), 1]\n" * 5000 + "spin()", "long.py", "exec"))


def second_interpreter():
    import _testcapi
    _testcapi.run_in_subinterp("import time\ndef inside():\n while time.thread_time() < 0.4: pass\ninside()")


def thrown():
    """A future fails under three coroutines, and the innermost works in its handler."""
    import asyncio

    async def fetch():
        future = asyncio.get_running_loop().create_future()
        future.get_loop().call_soon(future.set_exception, ConnectionError())
        try:
            await future
        except ConnectionError:
            spin(0.005)

    async def handler():
        await fetch()

    async def main():
        for _ in range(40):
            await handler()
    asyncio.run(main())


def dying_code():
    """Works while a returning function's code is half freed, and its table of lines is unmapped."""
    import weakref
    watches = []

    def make():
        code = in_child.__code__.replace(co_linetable=in_child.__code__.co_linetable + b"\x80\0" * 20_000_000)
        watches.append(weakref.ref(code, lambda _: spin(0.02)))
        return type(spin)(code, {"spin": lambda: spin(0.02)})
    for _ in range(8):
        make()()


def rotating():
    spin(0.3)
    time.sleep(0.5)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
