// Spends its time in the standard library, under functions of its own, one of them with a very long name.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <map>
#include <string>
#include <vector>

using Index = std::map<std::string, std::vector<std::map<std::string, std::string>>>;

namespace shop
{
template <typename Table> __attribute__((noinline)) size_t rebuild_index(int count)
{
	Table table;

	for (int i = 0; i < count; i++)
		table["a key that is too long to be held inline " + std::to_string(i * 7919 % count)];
	return table.size();
}

__attribute__((noinline)) double rank_prices(int count)
{
	std::vector<double> prices(count);

	for (int i = 0; i < count; i++)
		prices[i] = std::sin(i);
	std::sort(prices.begin(), prices.end());
	return prices[0];
}
} // namespace shop

int main()
{
	volatile double sum = 0;

	while (clock() < CLOCKS_PER_SEC / 2) {
		sum = sum + shop::rebuild_index<Index>(20000);
		sum = sum + shop::rank_prices(40000);
	}
}
