#include "passes/recorded_sampling.h"

#include "base/size.h"

/* An estimate of B bytes has a variance of at most B * period, and the note gives two standard
 * deviations. */
struct cb_error *cb_note_sampling(struct cb_profile *profile)
{
	static const struct {
		const char *before;
		uint64_t periods;
	} parts[] = { { "these are estimates, from a sample for about each ", 1 },
		      { "; 19 times in 20, the error is under 50% in a row of ", 16 },
		      { ", under 10% in one of ", 400 },
		      { " and under 1% in one of ", 40000 } };
	if (!profile->sampling_period)
		return NULL;
	CB_SCOPED(cb_buf, text);
	for (size_t i = 0; i < CB_COUNT(parts); i++) {
		cb_buf_puts(&text, parts[i].before);
		cb_buf_size(&text, parts[i].periods * profile->sampling_period);
	}
	CB_TRY(cb_buf_check(&text));
	return cb_profile_note(profile, CB_ENDED, "%s", text.data);
}

static const struct cb_name *allocator_at(const struct cb_profile *profile,
					  const struct cb_tree *tree, cb_node node)
{
	const struct cb_frame_info *info = cb_profile_info(profile, tree->links[node].frame);
	const struct cb_name *name = info->function.name;
	return name && name->allocator && !(info->flags & CB_INLINED) ? name : NULL;
}

cb_node cb_outermost_allocator(const struct cb_profile *profile, const struct cb_tree *tree,
			       cb_node node)
{
	cb_node outermost = CB_ROOT;
	for (; node != CB_ROOT; node = tree->links[node].parent)
		if (allocator_at(profile, tree, node))
			outermost = node;
	return outermost;
}

cb_node cb_forwarded_allocator(const struct cb_profile *profile, const struct cb_tree *tree,
			       cb_node node, cb_node outer)
{
	if (node == outer || !allocator_at(profile, tree, outer)->allocator->rule.forwards)
		return outer;
	while (!allocator_at(profile, tree, node))
		node = tree->links[node].parent;
	return node;
}
