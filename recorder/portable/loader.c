#include "recorder/portable/loader.h"

#include "recorder/modules.h"

const bool cb_can_patch = false;

int cb_patch_module(struct cb_loaded *module, const struct cb_plan *plan)
{
	(void)module, (void)plan;
	return 0;
}

static atomic_bool may_have_changed;

/* dl_iterate_phdr holds the loader's lock meanwhile. */
static int update(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)info, (void)size, (void)context;
	may_have_changed = !cb_modules_update();
	return 1;
}

void cb_loader_notice(const void *caller)
{
	const struct cb_loaded *module = cb_modules_find((uintptr_t)caller);
	/* Also when the loader calls: it may map a new library where a closed one was. */
	if (may_have_changed)
		dl_iterate_phdr(update, NULL);
	if (module && module->is_loader)
		may_have_changed = true;
}
