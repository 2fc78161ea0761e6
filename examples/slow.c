/* A small program with a slow spot to find: `make demo` profiles it. It knows nothing of the profiler.
 *
 *   cc -O2 -g slow.c -o slow && selfprof record -- ./slow
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ORDERS = 150000, CUSTOMERS = 12000 };

struct order {
	uint32_t customer, cents;
};

struct account {
	uint32_t customer;
	uint64_t cents;
};

static struct order orders[ORDERS];
static struct account accounts[CUSTOMERS];
static size_t account_count;

static uint32_t next_random(void)
{
	static uint64_t state = 1;

	state = state * 6364136223846793005u + 1442695040888963407u;
	return state >> 33;
}

static void make_orders(void)
{
	for (size_t i = 0; i < ORDERS; i++)
		orders[i] = (struct order){next_random() % CUSTOMERS, next_random() % 10000};
}

/* The mistake: a linear search, for every order. */
static struct account *find_account(uint32_t customer)
{
	for (size_t i = 0; i < account_count; i++)
		if (accounts[i].customer == customer)
			return &accounts[i];
	accounts[account_count].customer = customer;
	return &accounts[account_count++];
}

static void bill_customers(void)
{
	for (size_t i = 0; i < ORDERS; i++)
		find_account(orders[i].customer)->cents += orders[i].cents;
}

static int compare_orders(const void *a, const void *b)
{
	return (int)((const struct order *)a)->cents - (int)((const struct order *)b)->cents;
}

static uint32_t median_order(void)
{
	qsort(orders, ORDERS, sizeof(*orders), compare_orders);
	return orders[ORDERS / 2].cents;
}

int main(void)
{
	make_orders();
	bill_customers();
	printf("%zu customers; the median order is %u cents\n", account_count, median_order());
	return 0;
}
