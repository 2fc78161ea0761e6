"""Makes and frees functions that differ only in name, each with a witness that stays; prints how many had
the address of an earlier one."""
import gc
import time


def spin():
    until = time.thread_time() + 0.002
    while time.thread_time() < until:
        pass


witnesses, addresses = {"spin": spin}, set()
for i in range(10):
    exec(f"def witness_{i}(): spin()", witnesses)
for number in range(1000, 1300):
    names = {"call": witnesses[f"witness_{number % 10}"]}
    exec(f"def made_{number}(): call()", names)
    addresses.add(id(names[f"made_{number}"].__code__))
    names[f"made_{number}"]()
    names.clear()
    gc.collect(0)
print(300 - len(addresses))
