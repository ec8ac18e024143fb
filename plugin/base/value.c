#include "callblame/value.h"

#define DESCRIBE(constant, name, unit, merge, extent, budgeted)                                    \
	[constant] = { name, CB_UNIT_##unit, CB_MERGE_##merge, CB_OF_##extent, budgeted },

const struct cb_value_type cb_values[CB_VALUES] = { CB_USER_VALUE_LIST(DESCRIBE)
							    CB_HELPER_VALUE_LIST(DESCRIBE) };

enum cb_value cb_value_find(const char *name)
{
	enum cb_value value = 0;
	while (value < CB_VALUES && strcasecmp(name, cb_values[value].name))
		value++;
	return value;
}
