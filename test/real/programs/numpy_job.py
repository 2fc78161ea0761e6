"""Linear algebra, with one loop that should have been left to NumPy."""
import numpy

chance = numpy.random.default_rng(1)


def planted(values):
    total = 0.0
    for value in values:
        total += float(numpy.sqrt(abs(value)))  # slow
    return total


def step():
    matrix = chance.normal(size=(200, 200))
    spectrum = numpy.fft.fft2(matrix @ matrix.T)
    return numpy.linalg.eigvalsh(matrix + matrix.T)[0] + planted(numpy.sort(spectrum.real, axis=None))


print(round(sum(step() for _ in range(30))))
