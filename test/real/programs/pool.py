"""Shares work out among processes, with each of Python's ways to start them that it also waits for."""
import multiprocessing


def collatz(limit):
    steps = 0
    for n in range(1, limit):
        while n != 1:
            n, steps = n * 3 + 1 if n % 2 else n // 2, steps + 1
    return steps


if __name__ == "__main__":
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, pool.map(collatz, range(20_000, 20_006)))
