#include "callblame/callers.h"

#include "callblame/groups.h"
#include "callblame/unmatched.h"
#include "reports/brief.h"
#include "reports/hints.h"
#include "reports/interpreters.h"
#include "reports/look_through.h"
#include "reports/lost.h"
#include "reports/mappings.h"
#include "reports/tally.h"

/* Of a table whose answer the one before it gives. */
#define BRIEF_ROWS 3

struct callers_job {
	const struct cb_views *views;
	struct cb_tables *tables;
	struct cb_blame blame;
	uint64_t top;
	bool inclusive;
	bool mappings_alone;
	bool brief;	/* see brief.h */
	bool comparing; /* the other side may have more instances, so even one gets its table */
	const struct cb_name *twin; /* the heaviest caller that has one */
	uint64_t twin_amount;
};

/* The hits of one table. */
struct hit_span {
	const struct cb_hit_set *set;
	const struct cb_hit *first, *end;
};

/* Adds one value of the hits to each frame above them, once for each stack and group. */
static struct cb_error *sum_by_frame(const struct cb_view *view, const bool *outermost,
				     struct hit_span hits, enum cb_value value,
				     struct cb_amounts *sums)
{
	const struct cb_tree *tree = &view->tree;
	CB_AUTO_FREE uint64_t *beneath = calloc(tree->count, sizeof(*beneath));
	if (!beneath)
		return &cb_no_memory;
	for (const struct cb_hit *hit = hits.first; hit < hits.end; hit++)
		beneath[tree->links[hit->node].parent] += cb_hit_amount(hits.set, hit, value);
	cb_tree_accumulate(tree, beneath);
	for (cb_node node = 1; node < tree->count; node++)
		sums[tree->links[node].frame].of[value] += outermost[node] ? beneath[node] : 0;
	return NULL;
}

/* Adds the hits of one view to every function above them. */
static struct cb_error *tally_inclusive(struct callers_job *job, struct hit_span hits,
					enum cb_value ranking, struct cb_row_tally *tally)
{
	const struct cb_views *views = job->views;
	const struct cb_view *view = &views->items[hits.first->view];
	CB_SCOPED(cb_groups, groups);
	CB_TRY(cb_groups_init(&groups, views, view,
			      job->blame.granularity == CB_EACH_LINE ? CB_KEY_LINE : CB_KEY_NAME));
	CB_AUTO_FREE bool *outermost = NULL;
	CB_TRY(cb_tree_outermost(&view->tree, groups.of, groups.keys.count, &outermost));
	CB_AUTO_FREE struct cb_amounts *sums = calloc(views->profile->frames.count, sizeof(*sums));
	if (!sums)
		return &cb_no_memory;
	for (enum cb_value value = 0; value < CB_VALUES; value++)
		if (hits.set->columns[value].capacity)
			CB_TRY(sum_by_frame(view, outermost, hits, value, sums));

	for (cb_frame frame = 0; frame < views->profile->frames.count; frame++) {
		uint32_t id = groups.of[frame], row;
		const struct cb_frame_info *info = cb_profile_info(views->profile, frame);
		if (id == CB_NO_GROUP || !sums[frame].of[cb_event_count(view->event)] ||
		    views->skipped[frame])
			continue;
		CB_TRY(cb_blame_row(&job->blame, cb_group(&groups, id)->name, &row));
		CB_TRY(cb_row_tally_add(tally, row, &sums[frame]));
		CB_TRY(cb_places_add(&tally->places, row, info, NULL, sums[frame].of[ranking]));
	}
	return NULL;
}

static struct cb_error *tally_hit(struct callers_job *job, const struct cb_hit_set *set,
				  const struct cb_hit *hit, struct cb_table *table,
				  struct cb_row_tally *tally)
{
	struct cb_blamed blamed;
	CB_TRY(cb_blame_find(&job->blame, hit->view, hit->node, &blamed));
	uint64_t amount = cb_hit_amount(set, hit, table->value);
	CB_TRY(cb_row_tally_add_hit(tally, blamed.row, set, hit));
	if (blamed.indirect) {
		CB_TRY(CB_RESERVE(&tally->indirect, blamed.row + (size_t)1));
		tally->indirect.items[blamed.row] = true;
	}
	if (blamed.node != CB_ROOT) {
		const struct cb_frame_info *info =
			cb_view_info(job->views, &job->views->items[hit->view], blamed.node);
		CB_TRY(cb_places_add(&tally->places, blamed.row, info, blamed.via, amount));
		if (info->flags & CB_HAS_TWIN && amount > job->twin_amount) {
			job->twin = info->function.name;
			job->twin_amount = amount;
		}
	}
	struct cb_site_sink *sink = job->tables->sink;
	if (!sink && !job->tables->keep_sites)
		return NULL;
	struct cb_row_site site = { .view = hit->view, .node = hit->node, .amount = amount };
	CB_TRY(cb_blame_key(&job->blame, blamed.row, &site.row));
	return sink ? sink->add(sink, &job->views->items[hit->view], table, &site)
		    : CB_PUSH(&table->sites, site);
}

static struct cb_error *tally_rows(struct callers_job *job, struct hit_span hits,
				   struct cb_table *table, struct cb_row_tally *tally)
{
	if (job->tables->keep_sites)
		CB_TRY(CB_RESERVE(&table->sites, (size_t)(hits.end - hits.first)));
	for (const struct cb_hit *hit = hits.first, *next; hit < hits.end; hit = next) {
		next = hit + 1;
		while (job->inclusive && next < hits.end && next->view == hit->view)
			next++;
		CB_TRY(job->inclusive
			       ? tally_inclusive(job, (struct hit_span){ hits.set, hit, next },
						 table->value, tally)
			       : tally_hit(job, hits.set, hit, table, tally));
	}
	return NULL;
}

/* The values that a table shows after its percentage. The first ranks it. */
struct layout {
	enum cb_value values[CB_VALUES], count;
	size_t length;
	bool bytes_by_call; /* so that some may be unknown */
};

/* In text, the column is worth its width only where the blocks fill much of a large process, or
 * where most of them were never touched. */
static bool shows_resident(const struct callers_job *job, const struct cb_hit_set *set,
			   const struct cb_amounts *total)
{
	if (job->comparing || job->views->settings->format != CB_FORMAT_TEXT || set->mappings)
		return true;
	const struct cb_heap *heap = cb_heaps_largest(&set->view->heaps);
	uint64_t all = heap ? cb_account_total(&heap->account) : 0, peak = total->of[CB_PEAK];
	return MAX(all, peak) >= CB_NOTABLE_MEMORY &&
	       (total->of[CB_RESIDENT] >= all / 10 || peak > all);
}

static struct cb_error *lay_out(const struct callers_job *job, const struct cb_hit_set *set,
				const struct cb_amounts *total, struct layout *layout)
{
	enum cb_value first;
	CB_TRY(cb_view_value(job->views, set->view, CB_REPORT_CALLERS, &first));
	layout->count = cb_event_count(set->view->event);
	layout->bytes_by_call = set->view->event->kind != CB_EVENT_SAMPLED;
	if (job->views->settings->value == CB_BYTES)
		first = CB_BYTES;
	if (set->mappings && !job->comparing && job->views->settings->value == CB_VALUE_AUTO &&
	    total->of[CB_RESIDENT])
		first = CB_RESIDENT;
	if (!cb_hit_set_shows(set, total, first))
		first = layout->count;

	layout->values[layout->length++] = first;
	if (first != layout->count)
		layout->values[layout->length++] = layout->count;
	for (enum cb_value value = 0; value < CB_USER_VALUES; value++) {
		enum cb_extent extent = cb_values[value].extent;
		bool is_pool = !strcmp(set->view->event->name, set->title);
		bool wanted =
			extent == CB_OF_SIZE ||
			(extent == CB_OF_BLOCK && (set->allocations || set->mappings || is_pool));
		/* A window has no true peak, only the highest of its timeline's points. */
		wanted &= value != CB_PEAK || !job->views->profile->is_window;
		wanted &= value != CB_RESIDENT || shows_resident(job, set, total);
		if (!wanted || value == first || !cb_hit_set_shows(set, total, value))
			continue;
		layout->values[layout->length++] = value;
		if (cb_values[value].merge == CB_MERGE_HIGHEST)
			CB_TRY(cb_view_note_peak(job->views, set->view));
	}
	if (total->of[CB_MAP_FILES])
		layout->values[layout->length++] = CB_MAP_FILES;
	return NULL;
}

static void fill_row(struct cb_row *row, const struct layout *layout,
		     const struct cb_amounts *amounts, uint64_t whole)
{
	bool unsized = layout->bytes_by_call && amounts->of[CB_SIZED] < amounts->of[layout->count];
	for (size_t i = 0; i < layout->length; i++)
		if (layout->values[i] != CB_BYTES || !unsized)
			row->cells[i + 1] = cb_cell_number(amounts->of[layout->values[i]]);
	row->rank = amounts->of[layout->values[0]];
	if (row->cells[1].present)
		row->cells[0] = cb_cell_percent(row->rank, whole);
}

static struct cb_error *add_rows(struct callers_job *job, struct cb_row_tally *tally,
				 const struct layout *layout, struct cb_table *table)
{
	size_t all = tally->rows.count;
	struct cb_amounts rest = { 0 };
	CB_TRY(cb_row_tally_cut(tally, &job->blame, table->value, job->top, &rest));
	CB_EACH (id, &tally->rows) {
		const char *key;
		struct cb_row *row;
		struct cb_amounts amounts = { 0 };
		CB_TRY(cb_blame_key(&job->blame, *id, &key));
		CB_TRY(cb_table_row(table, key, &row));
		cb_row_tally_get(tally, *id, &amounts);
		fill_row(row, layout, &amounts, table->total.rank);
		CB_TRY(cb_places_fill(&tally->places, *id, table, row));
		row->indirect = *id < tally->indirect.capacity && tally->indirect.items[*id];
	}
	cb_table_sort(table);
	if (all == tally->rows.count)
		return NULL;
	CB_TRY(cb_table_rest(table, all - tally->rows.count));
	/* One function's inclusive amounts hold another's. */
	if (!job->inclusive)
		fill_row(&table->rest, layout, &rest, table->total.rank);
	return NULL;
}

static struct cb_error *add_table(struct callers_job *job, const char *title, struct hit_span hits)
{
	const struct cb_hit_set *set = hits.set;
	bool is_whole = (size_t)(hits.end - hits.first) == set->hits.count;
	struct cb_amounts total = is_whole ? set->total : (struct cb_amounts){ 0 };
	for (const struct cb_hit *hit = hits.first; !is_whole && hit < hits.end; hit++)
		cb_amounts_add_hit(&total, set, hit);
	struct layout layout = { 0 };
	CB_TRY(lay_out(job, set, &total, &layout));

	struct cb_table *table;
	CB_TRY(cb_hit_set_table(set, job->tables, "callers", title, &table));
	table->subject = job->inclusive ? "function" : "caller";
	table->value = layout.values[0];
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	for (size_t i = 0; i < layout.length; i++) {
		const char *name = cb_values[layout.values[i]].name;
		CB_TRY(cb_table_column(table, name, name, cb_values[layout.values[i]].unit));
	}
	CB_TRY(cb_table_total(table));
	fill_row(&table->total, &layout, &total, 0);

	CB_SCOPED(cb_row_tally, tally);
	CB_TRY(tally_rows(job, hits, table, &tally));
	return add_rows(job, &tally, &layout, table);
}

static const struct cb_name *hit_name(const struct cb_views *views, const struct cb_hit *hit)
{
	return cb_view_info(views, &views->items[hit->view], hit->node)->function.name;
}

static int compare_hits(const void *a, const void *b, void *views)
{
	return strcmp(hit_name(views, a)->form[CB_FORM_TEMPLATES],
		      hit_name(views, b)->form[CB_FORM_TEMPLATES]);
}

struct instance {
	const char *name;
	struct hit_span hits;
	uint64_t count;
};

struct instances {
	struct instance *items;
	size_t count, capacity;
};

static void instances_deinit(struct instances *instances)
{
	free(instances->items);
}

static int compare_instances(const void *left, const void *right)
{
	const struct instance *a = left, *b = right;
	return a->count != b->count ? CB_ORDER(b->count, a->count) : strcmp(a->name, b->name);
}

/* After a watch's own table, one for each template instance behind it, the most common first. */
static struct cb_error *add_instances(struct callers_job *job, struct cb_hit_set *set)
{
	qsort_r(set->hits.items, set->hits.count, sizeof(struct cb_hit), compare_hits,
		(void *)job->views);
	CB_SCOPED(instances, instances);
	CB_EACH (hit, &set->hits) {
		const struct cb_name *name = hit_name(job->views, hit);
		const char *spelling = name->form[CB_FORM_TEMPLATES];
		if (spelling == name->form[CB_FORM_SIMPLE])
			continue;
		if (!instances.count || instances.items[instances.count - 1].name != spelling)
			CB_TRY(CB_PUSH(&instances,
				       (struct instance){ spelling, { set, hit, hit }, 0 }));
		struct instance *last = &instances.items[instances.count - 1];
		last->hits.end = hit + 1;
		last->count += cb_hit_amount(set, hit, cb_event_count(set->view->event));
	}
	if (!instances.count || (instances.count == 1 && !job->comparing))
		return NULL;
	CB_SORT(&instances, compare_instances);
	if (job->top && instances.count > job->top) {
		CB_TRY(cb_profile_note(job->views->profile, CB_NOTE,
				       "%s has %zu instances; TOP=0 gives each a table", set->title,
				       instances.count));
		instances.count = job->top;
	}
	CB_EACH (instance, &instances)
		CB_TRY(add_table(job, instance->name, instance->hits));
	return NULL;
}

static struct cb_error *add_look_through(struct callers_job *job,
					 const struct cb_look_through *through,
					 struct hit_span hits)
{
	bool hidden;
	CB_TRY(cb_wrappers_hide(through, &job->blame, hits.set, &hidden));
	if (!hidden && !job->tables->spares)
		return NULL;
	const char *title;
	CB_TRY(cb_title_through_wrappers(job->views, hits.set->title, &title));
	struct callers_job other = *job;
	other.views = through->views.skipped ? &through->views : job->views;
	other.blame = (struct cb_blame){ other.views, job->blame.form,
					 .granularity = job->blame.granularity };
	struct cb_error *err = add_table(&other, title, hits);
	cb_blame_deinit(&other.blame);
	CB_TRY(err);
	struct cb_table *table = job->tables->items[job->tables->count - 1];
	table->legend = hidden ? through->legend : NULL;
	table->is_spare = !hidden;
	return NULL;
}

/* A fix is never in a wrapper, so hints look through those where they are known. */
static struct cb_error *add_hints(struct callers_job *job, const struct cb_look_through *through,
				  const struct cb_hit_set *set, struct cb_table *table)
{
	CB_SCOPED(cb_blame, blame);
	blame = (struct cb_blame){ through->views.skipped ? &through->views : job->views,
				   .form = job->blame.form };
	return cb_find_hints(&blame, set, table);
}

static struct cb_error *add_set(struct callers_job *job, const struct cb_look_through *through,
				struct cb_hit_sets *sets, const struct cb_hit_set *set)
{
	struct cb_tables *tables = job->tables;
	struct hit_span all = { set, set->hits.items, set->hits.items + set->hits.count };
	size_t first = tables->count;
	uint64_t top = job->top;
	CB_TRY(add_look_through(job, through, all));
	if (job->brief && tables->count > first && !cb_settings_given(job->views->settings, "top"))
		job->top = BRIEF_ROWS;
	CB_TRY(add_table(job, set->title, all));
	job->top = top;
	if (!set->allocations)
		return NULL;
	if (job->brief)
		CB_TRY(cb_sum_up_allocators(job->views, sets, set,
					    tables->items[tables->count - 1]));
	return tables->hints ? add_hints(job, through, set, tables->items[first]) : NULL;
}

/* Only the sets of allocations are left. */
static struct cb_error *add_tables(struct callers_job *job, struct cb_hit_sets *sets)
{
	CB_TRY(cb_hit_sets_init(sets, job->views, job->brief ? CB_BRIEF_HITS : CB_ALL_HITS));
	struct cb_look_through through = { 0 };
	if (job->tables->look_through && !job->inclusive)
		CB_TRY(cb_look_through_init(&through, job->views, sets));
	CB_EACH (set, sets) {
		/* A summary has taken its place. */
		if (!set->hits.count)
			continue;
		CB_TRY(add_set(job, &through, sets, set));
		if (job->views->settings->names != CB_FORM_SIMPLE &&
		    !(set->allocations && set->view->event->allocates))
			CB_TRY(add_instances(job, set));
		if (!set->allocations)
			cb_hit_set_deinit(set);
	}
	return NULL;
}

/* Text leaves them out unless they matter. The memory report always has them. */
static bool wants_mappings(const struct callers_job *job, const struct cb_hit_set *set)
{
	const struct cb_settings *settings = job->views->settings;
	if (job->mappings_alone)
		return true;
	bool allocations = false;
	CB_EACH (watch, &settings->watch)
		allocations |= !watch->pattern;
	if (!allocations || (!job->comparing && cb_settings_report(settings, CB_REPORT_MEMORY)))
		return false;
	if (job->tables->mappings || settings->value == CB_RESIDENT)
		return true;
	return !job->comparing && (settings->format != CB_FORMAT_TEXT || cb_mappings_matter(set));
}

static struct cb_error *add_mappings(struct callers_job *job)
{
	CB_EACH (view, job->views) {
		CB_SCOPED(cb_hit_set, set);
		CB_TRY(cb_mapping_set_init(&set, job->views, view));
		if (set.hits.count && wants_mappings(job, &set))
			CB_TRY(add_table(job, set.title,
					 (struct hit_span){ &set, set.hits.items,
							    set.hits.items + set.hits.count }));
	}
	return NULL;
}

static struct cb_error *run_job(struct callers_job job, enum cb_form form)
{
	job.blame = (struct cb_blame){ .views = job.views, .form = form };
	/* Lines move with every edit, so a comparison pairs whole functions. */
	if (!job.comparing)
		job.blame.granularity = job.views->settings->granularity;
	CB_SCOPED(cb_hit_sets, sets);
	struct cb_error *err = job.mappings_alone ? NULL : add_tables(&job, &sets);
	err = err ? err : add_mappings(&job);
	if (!err && !job.comparing)
		err = cb_report_lost(job.views, &sets, job.tables);
	cb_blame_deinit(&job.blame);
	if (err || !job.twin)
		return err;
	return cb_profile_note(job.views->profile, CB_NOTE,
			       "%s has the calls of another function too, since the compiler or "
			       "the linker found their code the same",
			       job.twin->form[CB_FORM_SIMPLE]);
}

struct cb_error *cb_report_callers(const struct cb_views *views, struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	struct callers_job job = { views, tables, .top = settings->top,
				   .inclusive = settings->inclusive, .brief = cb_is_brief(views) };
	tables->look_through = settings->format == CB_FORMAT_TEXT;
	tables->hints = true;
	CB_TRY(run_job(job, settings->names));
	if (settings->format == CB_FORMAT_TEXT)
		CB_TRY(cb_note_interpreter(views));
	return cb_note_unmatched(views, tables);
}

struct cb_error *cb_report_mappings(const struct cb_views *views, struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	return run_job((struct callers_job){ views, tables, .top = settings->top,
					     .inclusive = settings->inclusive,
					     .mappings_alone = true },
		       settings->names);
}

struct cb_error *cb_all_callers(const struct cb_views *views, struct cb_tables *tables)
{
	return run_job((struct callers_job){ .views = views, .tables = tables, .comparing = true },
		       cb_settings_for_comparing(views->settings).names);
}
