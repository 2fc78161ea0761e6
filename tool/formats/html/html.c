/* The html export: one file that holds the page, its script and the profile, and may load nothing else. */
#include "base/containers.h"
#include "formats/formats.h"
#include "formats/html/assets.h"
#include "formats/html/page.h"
#include "profile/wait_places.h"
#include <stdlib.h>
#include <string.h>

#define MIN_TICK_NS 1000
#define FINE_TICKS 100000
/* Past this many samples, coarser ticks let more of them share a row. */
#define MANY_SAMPLES 250000
#define COARSE_TICKS 5000

#define ICON                                                                                         \
	"data:image/svg+xml,%3Csvg xmlns='http%3A%2F%2Fwww.w3.org/2000/svg' viewBox='0 0 16 16'%3E"  \
	"%3Cpath d='M0 1h16v4H0z' fill='%23c8452f'/%3E%3Cpath d='M0 6h11v4H0z' fill='%23f08c3a'/%3E" \
	"%3Cpath d='M0 11h6v4H0z' fill='%23e3c13b'/%3E%3C/svg%3E"

/* A tick is a power of ten, or twice or five times one, so that round times fall between ticks. */
static void choose_ticks(struct page *page)
{
	static const unsigned factors[] = {1, 2, 5};
	const struct profile *profile = page->view->profile;
	uint64_t most =
		profile->sample_count + profile->reading_count + profile->heap.block_count > MANY_SAMPLES
			? COARSE_TICKS
			: FINE_TICKS;
	uint64_t least_ns = subtract_or_zero(profile->until_ns, profile->from_ns) / most, power = MIN_TICK_NS;

	for (size_t i = 0; (page->tick_ns = power * factors[i % 3]) < least_ns; i++)
		power *= i % 3 == 2 ? 10 : 1;
	page->origin_ns = profile->from_ns - profile->from_ns % page->tick_ns;
	page->ticks = subtract_or_zero(profile->until_ns, page->origin_ns + 1) / page->tick_ns + 1;
}

/* The modules as one: they share a scope, so what they import is already there. */
static char *joined_script(void)
{
	g_autoptr(GRegex) import = g_regex_new("^import [^;]*;\n", G_REGEX_MULTILINE, 0, NULL);

	return g_regex_replace_literal(import, page_modules, -1, 0, "", 0, NULL);
}

/* As a content security policy names an inline script or style. */
static char *policy_hash(const char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	gsize size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)text, strlen(text));
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* JSON has a "<" only within a string, where an escape serves as well and cannot end the element. */
static int write_without_tags(const char *json, size_t size, void *out)
{
	for (size_t i = 0; i < size; i++) {
		if (json[i] == '<')
			fputs("\\u003c", out);
		else
			putc(json[i], out);
	}
	return 0;
}

void page_write_head(const char *title, const char *script, const char *style, FILE *out)
{
	g_autofree char *script_hash = policy_hash(script), *style_hash = policy_hash(style);
	g_autofree char *escaped = g_markup_escape_text(title, -1);

	fprintf(out,
	        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; "
	        "form-action 'none'; img-src data:; script-src 'sha256-%s'; style-src 'sha256-%s'\">\n"
	        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	        "<meta name=\"generator\" content=\"selfprof " SELFPROF_VERSION "\">\n"
	        "<title>%s - selfprof</title>\n<link rel=\"icon\" href=\"%s\">\n<style>%s</style>\n</head>\n",
	        script_hash, style_hash, escaped, ICON, style);
}

static void write_data(const struct page *page, FILE *out)
{
	g_autoptr(GByteArray) columns = page_columns(page);
	g_autofree char *encoded = g_base64_encode(columns->data, columns->len);
	json_t *description = page_description(page);

	fputs("<script id=\"description\" type=\"application/json\">", out);
	json_dump_callback(description, write_without_tags, out, JSON_COMPACT | JSON_REAL_PRECISION(10));
	fprintf(out, "</script>\n<script id=\"columns\" type=\"text/plain\">%s</script>\n", encoded);
	json_decref(description);
}

bool html_write(const struct view *view, FILE *out, GError **error)
{
	const struct profile *profile = view->profile;
	struct page page = {.view = view,
	                    .tree = site_tree_new(profile),
	                    .places = wait_places_new(profile, profile_wall_event(profile)),
	                    .wait_places = json_array()};
	g_autofree char *script = joined_script();

	(void)error;
	choose_ticks(&page);
	for (size_t i = 0; i < profile->sample_count; i++)
		site_tree_add(page.tree, &profile->samples[i]);
	for (size_t i = 0; i < profile->heap.block_count; i++)
		site_tree_add(page.tree, &profile->heap.blocks[i].sample);
	page_write_head(profile->title, script, page_style, out);
	fprintf(out, "<body>\n%s", page_body);
	write_data(&page, out);
	fprintf(out, "<script type=\"module\">%s</script>\n</body>\n</html>\n", script);
	json_decref(page.wait_places);
	wait_places_free(page.places);
	site_tree_free(page.tree);
	return true;
}
