#include "passes/traced_lifetimes.h"

#include <inttypes.h>

#include "callblame/read_uftrace.h"
#include "sources/uftrace/heap_steps.h"
#include "sources/uftrace/hidden.h"
#include "sources/uftrace/reader.h"

void cb_traced_lifetimes_init(struct cb_traced_lifetimes *traced, struct cb_profile *profile,
			      const struct cb_settings *settings, struct cb_event *event)
{
	traced->symboliser.profile = profile;
	traced->recovery.code.symboliser = &traced->symboliser;
	cb_lifetimes_init(&traced->lifetimes, settings, &traced->recovery.code, event);
}

/* Moves a step's node to another tree: a pool's, or in the plugin the one that the host's calls
 * made.
 */
static struct cb_error *copy_context(struct cb_traced_lifetimes *traced, struct cb_tree *tree,
				     struct cb_heap_step *step)
{
	const struct cb_tree *trace = traced->step_tree;
	if (tree == trace)
		return NULL;
	CB_TRY(CB_RESERVE(&traced->copies[step->heap], trace->count));
	cb_node *copies = traced->copies[step->heap].items;
	for (cb_node node = step->node; node != CB_ROOT && !copies[node];
	     node = trace->links[node].parent)
		CB_TRY(CB_PUSH(&traced->path, node));
	while (traced->path.count) {
		cb_node node = traced->path.items[--traced->path.count];
		CB_TRY(cb_tree_child(tree, copies[trace->links[node].parent],
				     trace->links[node].frame, &copies[node]));
	}
	step->node = copies[step->node];
	return NULL;
}

static struct cb_error *take_step(void *context, const struct cb_heap_step *given)
{
	struct cb_traced_lifetimes *traced = context;
	struct cb_heap_step step = *given;
	if (step.heap && step.kind != CB_STEP_RETURN)
		traced->frees[step.heap - 1] |= step.block != 0;
	if (step.kind == CB_STEP_ALLOCATE) {
		struct cb_event *event = traced->lifetimes.event;
		if (step.heap)
			CB_TRY(cb_lifetimes_pool(&traced->lifetimes, step.heap, &event));
		CB_TRY(copy_context(traced, &event->tree, &step));
	}
	return cb_lifetimes_step(&traced->lifetimes, &step);
}

static struct cb_error *note_unfreed_pools(const struct cb_traced_lifetimes *traced)
{
	for (unsigned i = 0; i < CB_MOST_POOLS; i++) {
		const struct cb_event *pool = traced->lifetimes.pools[i];
		CB_EACH (watch, &traced->lifetimes.settings->watch)
			if (pool && !traced->frees[i] && watch->free_argument &&
			    !strcmp(watch->title, pool->name))
				CB_TRY(cb_profile_note(
					traced->lifetimes.profile, CB_LOSS,
					"the trace has no call to %s, so nothing frees the "
					"blocks of %s; was it inlined, or not instrumented?",
					cb_watch_text(watch), pool->name));
	}
	return NULL;
}

static struct cb_error *note_blind_spot(const struct cb_lifetimes *lifetimes,
					const struct cb_uf_recording *recording)
{
	if (!lifetimes->event->tree.sums[CB_LEAKED] && !lifetimes->reused)
		return NULL;
	char proof[96] = "";
	if (lifetimes->reused)
		snprintf(proof, sizeof(proof), ", as happened to at least %" PRIu64 " here",
			 lifetimes->reused);
	return cb_profile_note(
		lifetimes->profile, CB_NOTE,
		"%s: uftrace does not see a block being freed inside %s or through "
		"a pointer to free%s; such a block stays in peak and leaked until its "
		"address is reused; `callblame run` sees every free",
		recording->directory,
		recording->info.options.nested ? "libc" : "a library (without -l)", proof);
}

struct cb_error *cb_traced_lifetimes_add(struct cb_traced_lifetimes *traced,
					 struct cb_uf_recording *recording, const char *lack)
{
	struct cb_lifetimes *lifetimes = &traced->lifetimes;
	if (!recording->logs_steps)
		return NULL;
	traced->step_tree = recording->step_tree;
	if (!lack)
		CB_TRY(cb_uf_lacks_steps(recording, &lack));
	if (!lack)
		CB_TRY(cb_uf_read_steps(recording, take_step, traced));
	if (!lack && lifetimes->unpaired)
		CB_TRY(cb_profile_printf(
			lifetimes->profile, &lack,
			"a call to %s has no result in the trace; record with `callblame run`",
			lifetimes->unpaired->form[CB_FORM_SIMPLE]));
	CB_TRY(cb_lifetimes_finish(lifetimes, lack));
	CB_TRY(note_unfreed_pools(traced));
	return lack ? NULL : note_blind_spot(lifetimes, recording);
}

void cb_traced_lifetimes_deinit(struct cb_traced_lifetimes *traced)
{
	cb_lifetimes_deinit(&traced->lifetimes);
	for (size_t i = 0; i < CB_COUNT(traced->copies); i++)
		free(traced->copies[i].items);
	free(traced->path.items);
	cb_recovery_deinit(&traced->recovery);
	cb_symboliser_deinit(&traced->symboliser);
}

struct cb_error *cb_read_uftrace(struct cb_profile *profile, const struct cb_settings *settings,
				 const char *directory)
{
	CB_SCOPED(cb_uf_recording, recording);
	CB_TRY(cb_uf_recording_open(&recording, directory, profile, settings));
	if (recording.info.features & CB_UF_KERNEL)
		CB_TRY(cb_profile_note(profile, CB_NOTE,
				       "%s: kernel functions are left out; the plugin shows them",
				       directory));
	struct cb_event *event;
	CB_TRY(cb_profile_event(profile, "", CB_EVENT_TRACE, &event));
	CB_SCOPED(cb_traced_lifetimes, lifetimes);
	cb_traced_lifetimes_init(&lifetimes, profile, settings, event);
	struct cb_uf_hidden before = { 0 };
	CB_TRY(cb_uf_hidden_count(&before, profile, &event->tree));
	CB_TRY(cb_uf_read_records(&recording, event, false));
	CB_TRY(cb_traced_lifetimes_add(&lifetimes, &recording, NULL));
	return cb_uf_hidden_note(&recording, &event->tree, &before);
}
