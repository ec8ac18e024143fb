#include "recorder/rule.h"

/* Returns what follows the prefix, or NULL if `text` lacks it. */
static const char *after(const char *text, const char *prefix)
{
	while (text && *prefix)
		text = *text == *prefix++ ? text + 1 : NULL;
	return text;
}

static bool names_arena_reset(const char *name)
{
	const char *at = after(name, "arena.");
	while (at && *at >= '0' && *at <= '9')
		at++;
	return after(at, ".reset") || after(at, ".destroy");
}

CB_COLD bool cb_rule_condition_holds(const struct cb_heap_rule *rule, const struct cb_call *call)
{
	uintptr_t subject = cb_argument(call, rule->subject);
	return rule->condition == CB_IF_NO_BUFFER ? !subject
						  : names_arena_reset(cb_pointer(subject));
}

CB_COLD uint64_t cb_rule_string_size(const struct cb_heap_rule *rule, uintptr_t block)
{
	const char *text = cb_pointer(block);
	uint64_t size = 0;
	for (bool ended = false; !ended;) {
		ended = true;
		for (unsigned i = 0; i < rule->character; i++)
			ended &= !text[size++];
	}
	return size;
}
