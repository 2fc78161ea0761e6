/* Works on matrices and vectors with OpenBLAS, as many times as its argument says. */
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST 160

static double a[LARGEST * LARGEST], b[LARGEST * LARGEST], c[LARGEST * LARGEST];
static float x[LARGEST * LARGEST], y[LARGEST * LARGEST];

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	const double one[2] = {1, 0}, zero[2] = {0, 0};
	double sum = 0;

	for (int i = 0; i < LARGEST * LARGEST; i++)
		x[i] = (float)(a[i] = b[i] = 1 + i % 7);
	for (long i = 0; i < rounds; i++) {
		int n = 20 + (int)(i * 37 % (LARGEST - 20)), half = n / 2;

		cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
		cblas_dtrmm(CblasColMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, n, n, 1, a, n, c,
		            n);
		sum += cblas_dnrm2(n * n, c, 1) + (double)cblas_idamax(n * n, c, 1);
		cblas_zgemm(CblasColMajor, CblasNoTrans, CblasTrans, half, half, half, one, a, half, b, half,
		            zero, c, half);
		cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, x, n, x, n, 0, y, n);
	}
	printf("%g\n", sum);
}
