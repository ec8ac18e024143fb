/* The caller tables. */
#include "reports/blame.h"
#include "reports/hits.h"

/* Sums by name. Names are interned, so the pointer is the key. */
struct tally {
	struct cb_map names;
	CB_ARRAY(struct cb_amounts) sums;
};

static void tally_deinit(struct tally *tally)
{
	cb_map_deinit(&tally->names);
	free(tally->sums.items);
}

static struct cb_error *tally_add(struct tally *tally, const char *name,
				  const struct cb_amounts *amounts)
{
	uint32_t id;
	CB_TRY(cb_map_add(&tally->names, &name, sizeof(name), &id));
	if (id == tally->sums.count)
		return CB_PUSH(&tally->sums, *amounts);
	cb_amounts_add(&tally->sums.items[id], amounts);
	return NULL;
}

static const char *tally_name(const struct tally *tally, uint32_t id)
{
	return *(const char *const *)cb_map_key(&tally->names, id);
}

struct job {
	const struct cb_views *views;
	struct cb_tables *tables;
	struct cb_blame blame;
	uint64_t top;
	bool inclusive;
	bool comparing; /* the other side may have more instances, so even one gets its table */
};

/* The hits of one table. */
struct span {
	const struct cb_hit *first, *end;
};

/* Adds the hits of one view to every function above them, once for each stack. */
static struct cb_error *tally_inclusive(struct job *job, struct span hits, struct tally *tally)
{
	const struct cb_view *view = &job->views->items[hits.first->view];
	CB_SCOPED(cb_outline, outline);
	CB_TRY(cb_outline_init(&outline, job->views, view, CB_KEY_NAME));
	const struct cb_tree *tree = &outline.tree;
	CB_AUTO_FREE bool *outermost = NULL;
	CB_TRY(cb_tree_outermost(tree, outline.labels.count, &outermost));
	CB_AUTO_FREE struct cb_amounts *beneath = calloc(tree->count, sizeof(*beneath));
	CB_AUTO_FREE bool *shown = calloc(outline.labels.count, sizeof(*shown));
	if (!beneath || !shown)
		return &cb_no_memory;

	for (cb_node node = 1; node < view->tree.count; node++)
		if (!cb_blame_skips(job->views->settings, cb_view_info(job->views, view, node)))
			shown[tree->links[outline.node_of[node]].frame] = true;
	for (const struct cb_hit *hit = hits.first; hit < hits.end; hit++)
		cb_amounts_add(&beneath[tree->links[outline.node_of[hit->node]].parent],
			       &hit->amounts);
	for (cb_node node = (cb_node)tree->count; node-- > 1;) {
		cb_amounts_add(&beneath[tree->links[node].parent], &beneath[node]);
		if (outermost[node] && shown[tree->links[node].frame] &&
		    beneath[node].of[cb_event_count(view->event)])
			CB_TRY(tally_add(tally, cb_outline_label(&outline, node)->name,
					 &beneath[node]));
	}
	return NULL;
}

static struct cb_error *tally_rows(struct job *job, struct span hits, struct cb_table *table,
				   struct tally *tally)
{
	for (const struct cb_hit *hit = hits.first, *next; hit < hits.end; hit = next) {
		next = hit + 1;
		if (job->inclusive) {
			while (next < hits.end && next->view == hit->view)
				next++;
			CB_TRY(tally_inclusive(job, (struct span){ hit, next }, tally));
			continue;
		}
		struct cb_site site = { .view = hit->view,
					.node = hit->node,
					.amount = hit->amounts.of[table->site_value] };
		CB_TRY(cb_blame_row(&job->blame, hit->view, hit->node, &site.row));
		CB_TRY(CB_PUSH(&table->sites, site));
		CB_TRY(tally_add(tally, site.row, &hit->amounts));
	}
	return NULL;
}

/* The values that a table shows after its percentage. The first ranks it. */
struct layout {
	enum cb_value values[3], count;
	size_t length;
	bool bytes_by_call; /* so that some may be unknown */
};

static struct cb_error *lay_out(const struct job *job, const struct cb_view *view,
				const struct cb_amounts *total, struct layout *layout)
{
	enum cb_value value;
	CB_TRY(cb_view_value(job->views, view, CB_REPORT_CALLERS, &value));
	bool has_bytes = total->of[CB_SIZED] || total->of[CB_BYTES];
	layout->count = cb_event_count(view->event);
	layout->bytes_by_call = view->event->kind != CB_EVENT_SAMPLED;
	if (job->views->settings->value == CB_BYTES)
		value = has_bytes ? CB_BYTES : layout->count;

	layout->values[layout->length++] = value;
	if (value != layout->count)
		layout->values[layout->length++] = layout->count;
	if (value != CB_BYTES && has_bytes)
		layout->values[layout->length++] = CB_BYTES;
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

static struct cb_error *add_table(struct job *job, const struct cb_hit_set *set, const char *title,
				  struct span hits)
{
	struct cb_amounts total = { 0 };
	for (const struct cb_hit *hit = hits.first; hit < hits.end; hit++)
		cb_amounts_add(&total, &hit->amounts);
	struct layout layout = { 0 };
	CB_TRY(lay_out(job, set->view, &total, &layout));

	struct cb_table *table;
	CB_TRY(cb_hit_set_table(set, job->tables, "callers", title, &table));
	table->site_value = layout.values[0];
	CB_TRY(cb_table_column(table, "percent", "", CB_UNIT_PERCENT));
	for (size_t i = 0; i < layout.length; i++) {
		const char *name = cb_value_names[layout.values[i]];
		CB_TRY(cb_table_column(table, name, name, cb_value_unit(layout.values[i])));
	}
	CB_TRY(cb_table_total(table));
	fill_row(&table->total, &layout, &total, 0);

	CB_SCOPED(tally, tally);
	CB_TRY(tally_rows(job, hits, table, &tally));
	for (uint32_t id = 0; id < tally.sums.count; id++) {
		struct cb_row *row;
		CB_TRY(cb_table_row(table, tally_name(&tally, id), &row));
		fill_row(row, &layout, &tally.sums.items[id], table->total.rank);
	}
	cb_table_sort(table);
	return cb_table_cut(table, job->top, job->inclusive ? NULL : cb_column_is_number);
}

static const struct cb_name *hit_name(const struct cb_views *views, const struct cb_hit *hit)
{
	return cb_view_info(views, &views->items[hit->view], hit->node)->name;
}

static int compare_hits(const void *a, const void *b, void *views)
{
	return strcmp(hit_name(views, a)->form[CB_FORM_TEMPLATES],
		      hit_name(views, b)->form[CB_FORM_TEMPLATES]);
}

struct instance {
	const char *name;
	struct span hits;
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
static struct cb_error *add_instances(struct job *job, struct cb_hit_set *set)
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
			CB_TRY(CB_PUSH(&instances, (struct instance){ spelling, { hit, hit }, 0 }));
		struct instance *last = &instances.items[instances.count - 1];
		last->hits.end = hit + 1;
		last->count += hit->amounts.of[cb_event_count(set->view->event)];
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
		CB_TRY(add_table(job, set, instance->name, instance->hits));
	return NULL;
}

static struct cb_error *add_tables(struct job *job)
{
	CB_SCOPED(cb_hit_sets, sets);
	CB_TRY(cb_hit_sets_init(&sets, job->views));
	CB_EACH (set, &sets) {
		struct span all = { set->hits.items, set->hits.items + set->hits.count };
		CB_TRY(add_table(job, set, set->title, all));
		if (job->views->settings->names != CB_FORM_SIMPLE)
			CB_TRY(add_instances(job, set));
	}
	return NULL;
}

static struct cb_error *run_job(struct job job, enum cb_form form)
{
	job.blame = (struct cb_blame){ .views = job.views, .form = form };
	struct cb_error *err = add_tables(&job);
	cb_blame_deinit(&job.blame);
	return err;
}

struct cb_error *cb_report_callers(const struct cb_views *views, struct cb_tables *tables)
{
	const struct cb_settings *settings = views->settings;
	struct job job = { views, tables, .top = settings->top, .inclusive = settings->inclusive };
	CB_TRY(run_job(job, settings->names));
	/* Text does not name its unit, and samples in malloc are easily taken for calls to it. */
	CB_EACH (view, views)
		if (settings->format == CB_FORMAT_TEXT && view->event->kind == CB_EVENT_SAMPLED &&
		    view->tree.values[CB_PERIOD])
			CB_TRY(cb_profile_note(views->profile, CB_NOTE,
					       "%s is sampled: its tables count samples, not calls",
					       view->event->name));
	return cb_note_unmatched(views, tables);
}

struct cb_error *cb_all_callers(const struct cb_views *views, struct cb_tables *tables)
{
	enum cb_form form = views->settings->names;
	return run_job((struct job){ .views = views, .tables = tables, .comparing = true },
		       form == CB_FORM_FULL ? CB_FORM_SIGNATURE : form);
}
