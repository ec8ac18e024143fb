#include "sources/uftrace/worker.h"

#include "sources/uftrace/functions.h"

/* A record's address has 48 bits, which leaves 16 for the space. */
#define TAG_SHIFT 48
#define TAG_BITS 16

static uint32_t id_of(const struct cb_uf_space *space)
{
	return space ? space->id : 0;
}

static struct cb_error *forget(struct cb_uf_worker *worker)
{
	worker->functions.count = 0;
	CB_TRY(cb_uf_cache_reset(&worker->children));
	return cb_uf_cache_reset(&worker->function_ids);
}

static struct cb_error *set_space(struct cb_uf_worker *worker, const struct cb_uf_space *space)
{
	if (space != worker->space || !worker->lengths) {
		free(worker->lengths);
		worker->lengths = calloc(1u << CB_UF_LENGTH_BITS, sizeof(*worker->lengths));
	}
	worker->space = space;
	return worker->lengths ? NULL : &cb_no_memory;
}

struct cb_error *cb_uf_worker_enter(struct cb_uf_worker *worker, const struct cb_uf_space *space)
{
	/* Keys of spaces that are gone must neither collide with new ones nor pile up. */
	bool stale = id_of(space) >> TAG_BITS != id_of(worker->space) >> TAG_BITS ||
		     (space != worker->space &&
		      worker->children.count > 2 * worker->event->tree.count + 100000);
	if (stale || !worker->children.slots)
		CB_TRY(forget(worker));
	worker->tag = (uint64_t)(uint16_t)id_of(space) << TAG_SHIFT;
	return set_space(worker, space);
}

struct cb_error *cb_uf_worker_restart(struct cb_uf_worker *worker, const struct cb_uf_space *space,
				      size_t nodes)
{
	CB_TRY(CB_RESERVE(&worker->scouted, nodes));
	CB_TRY(cb_uf_worker_reserve(worker, nodes));
	memset(worker->calls.items, 0, worker->calls.capacity * sizeof(uint64_t));
	memset(worker->times.items, 0, worker->times.capacity * sizeof(uint64_t));
	worker->scouted.count = nodes;
	worker->sizes.count = worker->steps.count = 0;
	worker->at_limit = false;
	CB_TRY(set_space(worker, space));
	CB_TRY(cb_uf_cache_reset(&worker->size_ids));
	return forget(worker);
}

struct cb_error *cb_uf_worker_learn(struct cb_uf_worker *worker, uint64_t address,
				    const struct cb_uf_function **ret)
{
	CB_UF_LOCKED(worker);
	CB_TRY((worker->event ? cb_uf_function_at : cb_uf_function_peek)(
		worker->recording, worker->space, address, ret));
	CB_TRY(CB_PUSH(&worker->functions, *ret));
	return cb_uf_cache_put(&worker->function_ids, cb_mix(worker->tag | address), 0,
			       (uint32_t)worker->functions.count);
}

static struct cb_error *add_context(struct cb_uf_worker *worker, cb_node parent, uint64_t address,
				    cb_node *ret)
{
	if (!worker->event) {
		*ret = (cb_node)worker->scouted.count;
		CB_TRY(CB_PUSH(&worker->scouted, (struct cb_uf_link){ parent, address }));
		return cb_uf_worker_reserve(worker, worker->scouted.count);
	}
	const struct cb_uf_function *function;
	CB_TRY(cb_uf_worker_function(worker, address, &function));
	CB_UF_LOCKED(worker);
	CB_TRY(cb_tree_child(&worker->event->tree, parent, function->frame, ret));
	*ret |= function->role ? CB_UF_HAS_ROLE : 0;
	worker->met_role |= function->role != CB_UF_PLAIN;
	return cb_uf_worker_cover(worker);
}

struct cb_error *cb_uf_worker_child(struct cb_uf_worker *worker,
				    const struct cb_shadow_call *caller, uint64_t address,
				    struct cb_shadow_call *ret)
{
	ret->key = cb_uf_path_key(caller->key, worker->tag, address);
	if ((ret->node = cb_uf_cache_get(&worker->children, ret->key, caller->node)))
		return NULL;
	CB_TRY(add_context(worker, caller->node, address, &ret->node));
	return cb_uf_cache_put(&worker->children, ret->key, caller->node, ret->node);
}

struct cb_error *cb_uf_worker_size(struct cb_uf_worker *worker, cb_node node, uint64_t size,
				   uint64_t calls)
{
	if (!worker->size_ids.slots)
		CB_TRY(cb_uf_cache_reset(&worker->size_ids));
	uint64_t key = cb_mix(cb_mix(node) + size);
	uint32_t id = cb_uf_cache_get(&worker->size_ids, key, node);
	if (id) {
		worker->sizes.items[id - 1].calls += calls;
		return NULL;
	}
	CB_TRY(CB_PUSH(&worker->sizes, (struct cb_uf_sized){ node, size, calls }));
	return cb_uf_cache_put(&worker->size_ids, key, node, (uint32_t)worker->sizes.count);
}

struct cb_error *cb_uf_worker_log(struct cb_uf_worker *worker, struct cb_uf_task *task,
				  struct cb_uf_step step)
{
	if (!worker->event)
		return CB_PUSH(&worker->steps, step);
	if (task->steps.latest.count == CB_UF_STEP_CHUNK) {
		CB_UF_LOCKED(worker);
		CB_TRY(cb_uf_step_log_spill(&task->steps, &worker->recording->step_file));
	}
	return CB_PUSH(&task->steps.latest, step);
}

struct cb_error *cb_uf_worker_flush(struct cb_uf_worker *worker)
{
	struct cb_tree *tree = &worker->event->tree;
	const struct cb_profile *profile = worker->recording->profile;
	for (cb_node node = 1; node < MIN(tree->count, worker->calls.capacity); node++) {
		/* The time between a thread's outermost calls is no function's. */
		if (cb_frame_is_label(cb_profile_info(profile, tree->links[node].frame)))
			continue;
		CB_TRY(cb_tree_add(tree, node, CB_CALLS, worker->calls.items[node]));
		CB_TRY(cb_tree_add(tree, node, CB_TIME, worker->times.items[node]));
	}
	CB_EACH (sized, &worker->sizes)
		CB_TRY(cb_profile_size(worker->recording->profile, worker->event, sized->node,
				       sized->size, 1, sized->calls));
	return NULL;
}

void cb_uf_worker_rest(struct cb_uf_worker *worker)
{
	free(worker->children.slots);
	free(worker->function_ids.slots);
	free(worker->size_ids.slots);
	free(worker->lengths);
	free(worker->buffer);
	worker->children = worker->function_ids = worker->size_ids = (struct cb_uf_cache){ 0 };
	worker->lengths = NULL;
	worker->buffer = NULL;
}

void cb_uf_worker_deinit(struct cb_uf_worker *worker)
{
	cb_uf_worker_rest(worker);
	free(worker->functions.items);
	free(worker->scouted.items);
	free(worker->calls.items);
	free(worker->times.items);
	free(worker->sizes.items);
	free(worker->steps.items);
}
