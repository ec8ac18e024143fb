#include "hosts/perf/arch.h"

static const struct cb_arch *const architectures[] = { &cb_arch_x86_64 };

const struct cb_arch *cb_arch_find(const char *name)
{
	for (size_t i = 0; i < CB_COUNT(architectures); i++)
		if (!strcmp(architectures[i]->name, name))
			return architectures[i];
	return NULL;
}
