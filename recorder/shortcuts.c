#include "recorder/shortcuts.h"

#include <string.h>

#define MOST_SHORTCUTS (1 << 11)
#define MOST_KEPT (1 << 14)
/* A longer one would push too many others out. */
#define LONGEST_SHORTCUT (MOST_KEPT / 64)

bool cb_shortcuts_reset(struct cb_stack *stack)
{
	if (stack->shortcuts.count)
		memset(stack->shortcuts.items, 0,
		       stack->shortcuts.capacity * sizeof(struct cb_shortcut));
	stack->shortcuts.count = stack->kept.count = 0;
	return CB_POOL_RESERVE(stack->pool, &stack->shortcuts, 1);
}

/* A full cache is emptied and doubled. The stacks that are still frequent soon come back. */
static bool make_room(struct cb_stack *stack, size_t checks)
{
	bool crowded = 4 * stack->shortcuts.count >= stack->shortcuts.capacity &&
		       stack->shortcuts.capacity < MOST_SHORTCUTS;
	bool full = stack->kept.count + checks > stack->kept.capacity;
	if (crowded)
		cb_pool_grow(stack->pool, &stack->shortcuts.items, &stack->shortcuts.capacity,
			     sizeof(struct cb_shortcut));
	if (full && stack->kept.capacity < MOST_KEPT)
		cb_pool_grow(stack->pool, &stack->kept.items, &stack->kept.capacity,
			     sizeof(struct cb_stack_word));
	return !(crowded || full) || (cb_shortcuts_reset(stack) && checks <= stack->kept.capacity);
}

CB_APART void cb_shortcut_add(struct cb_stack *stack, const struct cb_call *call,
			      struct cb_record *tally)
{
	const struct cb_known_frame *inner = &stack->frames.items[stack->frames.count - 1];
	if (inner->checks > LONGEST_SHORTCUT || !make_room(stack, inner->checks + 2))
		return;
	struct cb_stack_word *first = stack->kept.items + stack->kept.count;
	struct cb_stack_word *end = first + inner->checks;
	memcpy(first, stack->checks.items, inner->checks * sizeof(*first));
	if (inner->needs_bp)
		*end++ = (struct cb_stack_word){ &call->bp, call->bp };
	*end++ = (struct cb_stack_word){ (const uintptr_t *)&call->hook, (uintptr_t)call->hook };
	stack->kept.count = (size_t)(end - stack->kept.items);
	stack->shortcuts.count++;
	struct cb_shortcut *place;
	cb_shortcut_find(stack, call, &place);
	*place = (struct cb_shortcut){ call, tally, first, end };
}
