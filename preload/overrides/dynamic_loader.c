/* The dynamic loader's calls. dlopen is left alone: it searches the RUNPATH of whoever calls it. */
#include "capture/profiler.h"
#include "common/base/text.h"
#include "common/unwind/loaded.h"
#include "overrides/override.h"

OVERRIDE(int, dlclose, (void *handle))
{
	loaded_unload_begin();
	int result = NEXT_OF(dlclose)(handle);
	loaded_unload_end();
	return result;
}

typedef int visit_function(struct dl_phdr_info *, size_t, void *);

struct visitor {
	visit_function *visit;
	void *context;
};

static int visit_others(struct dl_phdr_info *object, size_t size, void *context)
{
	const struct visitor *visitor = context;
	bool is_ours = object->dlpi_addr == dynamic_self()->l_addr ||
	               text_after(text_base_name(object->dlpi_name), "libselfprof-");

	return is_ours ? 0 : visitor->visit(object, size, visitor->context);
}

/* AddressSanitizer ends the program unless it comes first in this list, for fear that another library has
 * taken over malloc. It looks before any constructor runs, and until then we keep out of the list. */
OVERRIDE(int, dl_iterate_phdr, (visit_function * visit, void *context))
{
	extern char **environ;

	if (unlikely(!environ && load_relaxed(profiler.state) == PROFILER_UNDECIDED)) {
		static struct visitor
			early; /* there is one thread yet; a local would rule out the tail call below */

		early = (struct visitor){visit, context};
		visit = visit_others;
		context = &early;
	}
	return NEXT_OF(dl_iterate_phdr)(visit, context);
}
