#include "passes/stack_filter.h"

#include "passes/filter.h"
#include "passes/invokers.h"
#include "passes/locate.h"

/* Matches the functions that the frame will stand for after locate.c and invokers.c. */
static struct cb_error *match_frame(const struct cb_stack_filter *filter, cb_frame frame,
				    uint8_t *ret)
{
	const struct cb_settings *settings = filter->settings;
	struct cb_profile *profile = filter->profile;
	struct cb_chain chain;
	CB_TRY(cb_locate_frame(profile, settings, filter->event, frame, &chain));
	for (uint32_t i = 0; i < MAX(chain.count, 1); i++) {
		const struct cb_frame_info *info = cb_profile_info(
			profile, chain.count ? profile->chains.items[chain.first + i] : frame);
		const struct cb_function invoked = { settings->inlined ? cb_invoked_by(info) : NULL,
						     .module = info->function.module };
		*ret |= cb_filter_match(settings, &info->function) |
			cb_filter_match(settings, &invoked);
	}
	return NULL;
}

struct cb_error *cb_stack_filter_update(struct cb_stack_filter *filter)
{
	const struct cb_tree *tree = &filter->event->tree;
	CB_TRY(CB_RESERVE(&filter->of_node, tree->count + 1));
	CB_TRY(CB_RESERVE(&filter->of_frame, filter->profile->frames.count + 1));
	uint8_t *of_node = filter->of_node.items;
	for (size_t node = MAX(filter->of_node.count, 1); node < tree->count; node++) {
		struct cb_link link = tree->links[node];
		uint8_t *match = &filter->of_frame.items[link.frame];
		if (!*match)
			CB_TRY(match_frame(filter, link.frame, match));
		of_node[node] = of_node[link.parent] | *match;
	}
	filter->of_node.count = tree->count;
	return NULL;
}

bool cb_stack_filter_keeps(const struct cb_stack_filter *filter, cb_node node)
{
	return node != CB_ROOT && cb_filter_keeps(filter->settings, filter->of_node.items[node]);
}

struct cb_error *cb_stack_filter_finish(struct cb_stack_filter *filter)
{
	struct cb_event *event = filter->event;
	CB_TRY(cb_stack_filter_update(filter));
	event->focus.known = true;
	event->focus.calls = 0;
	for (cb_node node = 1; node < event->tree.count; node++)
		if (cb_stack_filter_keeps(filter, node))
			event->focus.calls += cb_tree_self(&event->tree, node, CB_CALLS);
	return NULL;
}

void cb_stack_filter_deinit(struct cb_stack_filter *filter)
{
	free(filter->of_frame.items);
	free(filter->of_node.items);
}
