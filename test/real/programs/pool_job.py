"""A pool of processes that hash and count."""
import hashlib
import multiprocessing


def planted(text):
    return len([letter for letter in text if letter in "abc"])  # slow


def job(number):
    return planted(hashlib.sha256(bytes(number)).hexdigest() * 500)


if __name__ == "__main__":
    with multiprocessing.Pool(3) as pool:
        print(sum(pool.imap_unordered(job, range(1000), 10)))
        pool.close()
        pool.join()
