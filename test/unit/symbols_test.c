/* The parts of tool/symbols that need no file: names, range tables, perf maps and the seal's bytes. */
#include "symbols/linkage.h"
#include "symbols/perf_map.h"
#include "symbols/ranges.h"
#include "symbols/seal.h"
#include "unit.h"
#include <string.h>

static void assert_named(const char *symbol, const char *expected)
{
	g_autofree char *linkage = name_undecorated(symbol, false), *name = name_demangled(linkage);

	assert_string_equal(name, expected);
}

static void clones_and_versions_belong_to_their_function(void **state)
{
	(void)state;
	assert_named("work.cold", "work");
	assert_named("work.constprop.0.isra.12.cold", "work");
	assert_named("work.part.0", "work");
	assert_named("work.llvm.1234567", "work");
	assert_named("nested.3", "nested");
	assert_named("memcpy@@GLIBC_2.14", "memcpy");
	assert_named("__GI__IO_file_xsputn", "_IO_file_xsputn");
	assert_named("work._omp_fn.1", "work._omp_fn.1");
	assert_named("work._omp_fn.1.cold", "work._omp_fn.1");
	assert_named("pkg.partial", "pkg.partial");
	assert_named(".cold", ".cold");
}

static void cplusplus_and_rust_are_demangled(void **state)
{
	(void)state;
	assert_named("_ZN3app6Parser5parseEPKc.cold", "app::Parser::parse");
	assert_named("_Z3maxIiET_S0_S0_", "max<int>");
	assert_named("_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write");
	assert_named("_RNvCs1234_3app5outer", "app::outer");
	assert_named("_Znot_mangled", "_Znot_mangled");
	assert_named("i", "i");
}

static void a_name_that_expands_without_bound_stays_mangled(void **state)
{
	g_autoptr(GString) name = g_string_new("_Z1fI1AIiE");

	(void)state;
	/* Each template argument has the one before it twice. */
	for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
		g_string_append_printf(name, "S0_IS%c_S%c_E", *id, *id);
	g_string_append(name, "Evv");
	assert_named(name->str, name->str);
	assert_named("_Z1fI1AIiES0_IS1_S1_EEvv", "f<A<int>, A<A<int>, A<int> > >");
}

static void a_long_name_is_demangled_unless_it_would_overflow_the_stack(void **state)
{
	g_autoptr(GString) name = g_string_new("_Z1fI");
	g_autofree char *demangled = NULL;

	(void)state;
	for (int i = 0; i < 250; i++)
		g_string_append(name, "1AIRiE");
	demangled = name_demangled(g_string_append(name, "Evv")->str);
	assert_true(g_str_has_prefix(demangled, "f<A<int&>, A<int&>"));

	g_string_assign(name, "_ZZ1fIiEv");
	for (int i = 0; i < 1000; i++)
		g_string_append(name, "1AIRT_E");
	g_string_append(name, "E1g");
	assert_named(name->str, name->str);
}

static void a_search_finds_what_a_scan_would(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 200; round++) {
		g_autoptr(GArray) ranges = ranges_new();
		struct range added[150];
		size_t count = unit_random(&seed) % G_N_ELEMENTS(added);

		for (size_t i = 0; i < count; i++) {
			added[i].start = unit_random(&seed) % 600;
			added[i].end = added[i].start + unit_random(&seed) % 25;
			ranges_add(ranges, added[i].start, added[i].end, i, i);
		}
		ranges_sort(ranges);
		for (uint64_t address = 0; address < 630; address++) {
			const struct range *found = ranges_find(ranges, address);
			size_t expected = count;

			for (size_t i = 0; i < count; i++)
				if (added[i].start <= address && address < added[i].end)
					expected = i;
			assert_int_equal(found ? found->value : count, expected);
		}
	}
}

static void a_perf_map_skips_lines_that_make_no_sense(void **state)
{
	static const char text[] = "100 10\n100 10 \n100\n-100 10 minus\n1000000000000000100 10 long\n"
				   "100 ffffffffffffffff wraps\n100 0 empty\n100x 10 letter\n\n200 10 last";
	struct perf_map *map = perf_map_parse(g_strdup(text), strlen(text));
	struct symtab_match match;

	(void)state;
	assert_false(perf_map_find(map, 0x100, &match));
	assert_true(perf_map_find(map, 0x20f, &match));
	assert_string_equal(match.name, "last");
	assert_false(perf_map_find(map, 0x210, &match));
	perf_map_free(map);
}

static const char *random_name(struct store *store, uint64_t *seed)
{
	return store_take(store, g_strdup_printf("\xff%d\n", (int)(unit_random(seed) % 50)));
}

static const struct symbols_location *random_location(struct store *store, uint64_t offset, uint64_t *seed)
{
	struct symbols_location *location =
		store_location(store, 1 + unit_random(seed) % 3, 1 + unit_random(seed) % 5);

	location->callee = unit_random(seed) % 4 ? NULL : random_name(store, seed);
	location->start = offset - unit_random(seed) % 100;
	location->end = offset + 1 + unit_random(seed) % 100;
	for (uint32_t i = 0; i < location->count; i++) {
		location->frames[i].function = random_name(store, seed);
		location->frames[i].linkage = random_name(store, seed);
		location->frames[i].file = i % 2 ? NULL : random_name(store, seed);
		location->frames[i].signature = i % 3 ? NULL : random_name(store, seed);
		location->frames[i].line = unit_random(seed);
		location->frames[i].decl_line = unit_random(seed);
	}
	return location;
}

static void a_seal_gives_back_what_was_put_in_and_detects_any_flipped_bit(void **state)
{
	const struct symbols_location *locations[200];
	struct seal_builder *builder = seal_builder_new();
	const char *modules[G_N_ELEMENTS(locations)];
	uint64_t offsets[G_N_ELEMENTS(locations)], seed = 2;
	enum seal_status status;
	struct store store;
	struct seal *seal;
	uint8_t *bytes;
	size_t size;

	(void)state;
	store_init(&store);
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++) {
		modules[i] = random_name(&store, &seed);
		offsets[i] = 1000 + unit_random(&seed) / 2;
		locations[i] = random_location(&store, offsets[i], &seed);
		seal_builder_add(builder, modules[i], offsets[i], locations[i]);
		seal_builder_add(builder, modules[i], offsets[i], locations[i]);
	}
	bytes = g_bytes_unref_to_data(seal_builder_finish(builder), &size);
	seal = seal_open(&store, bytes, size, &status);
	assert_int_equal(status, SEAL_GOOD);
	for (size_t i = 0; i < G_N_ELEMENTS(locations); i++) {
		assert_memory_equal(seal_find(seal, modules[i], offsets[i], SYMBOLS_ADDRESS), locations[i],
		                    sizeof(*locations[i]) +
		                            locations[i]->count * sizeof(struct symbols_frame));
		assert_null(seal_find(seal, modules[i], offsets[i], locations[i]->quality));
		assert_null(seal_find(seal, modules[i], offsets[i] + 1, SYMBOLS_ADDRESS));
	}
	seal_close(seal);
	for (size_t i = 0; i < size; i++) {
		bytes[i] ^= 1 << i % 8;
		assert_int_equal(seal_check(bytes, size), SEAL_DAMAGED);
		bytes[i] ^= 1 << i % 8;
	}
	g_free(bytes);
	store_clear(&store);
}

UNIT_MAIN(cmocka_unit_test(clones_and_versions_belong_to_their_function),
          cmocka_unit_test(cplusplus_and_rust_are_demangled),
          cmocka_unit_test(a_name_that_expands_without_bound_stays_mangled),
          cmocka_unit_test(a_long_name_is_demangled_unless_it_would_overflow_the_stack),
          cmocka_unit_test(a_search_finds_what_a_scan_would),
          cmocka_unit_test(a_perf_map_skips_lines_that_make_no_sense),
          cmocka_unit_test(a_seal_gives_back_what_was_put_in_and_detects_any_flipped_bit))
