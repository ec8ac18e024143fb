#include "callblame/account.h"

const char *const cb_memory_part_names[CB_MEMORY_PARTS] = {
	"allocations", "allocator", "mappings", "stacks", "files", "other",
};

enum cb_memory_part cb_account_most(const struct cb_account *account)
{
	enum cb_memory_part most = 0;
	for (enum cb_memory_part part = 0; part < CB_MEMORY_PARTS; part++)
		most = account->parts[part] > account->parts[most] ? part : most;
	return most;
}

bool cb_account_is_elsewhere(const struct cb_account *account)
{
	uint64_t total = cb_account_total(account);
	return total >= CB_NOTABLE_MEMORY && account->parts[CB_IN_ALLOCATIONS] < total / 2;
}
