/* Multiplies, divides and prints large numbers with GMP, as many times as its argument says. */
#include <gmp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	size_t digits = 0;
	mpz_t a, b, product, result;

	mpz_inits(a, b, product, result, NULL);
	for (long i = 0; i < rounds; i++) {
		mpz_ui_pow_ui(a, 3, 300 << i % 7);
		mpz_ui_pow_ui(b, 7, 130 << i % 7);
		mpz_mul(product, a, b);
		mpz_add_ui(product, product, i);
		mpz_tdiv_r(result, product, b);
		mpz_sqrt(result, product);
		mpz_gcd(result, result, a);
		char *text = mpz_get_str(NULL, 10, product);
		digits += text[0] + mpz_popcount(result);
		free(text);
	}
	printf("%zu\n", digits);
}
