/* The C half of mixed.go. */
void calledBack(void);
void in_c(long rounds);

static volatile unsigned long sink;

__attribute__((noinline)) static void spin_in_c(long rounds)
{
	while (rounds--)
		sink = sink * 3 + 1;
}

void in_c(long rounds)
{
	spin_in_c(rounds);
	calledBack();
	sink++;
}
