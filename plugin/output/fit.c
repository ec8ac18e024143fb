#include "output/fit.h"

#include <ctype.h>
#include <inttypes.h>

#include "callblame/escape.h"

#define LINK " <- "
/* As in a pattern, so a short name can be pasted into SKIP or FOCUS. */
#define ELISION "*"
/* On a narrow screen, long lines are better than names that say nothing. */
#define LEAST_ROOM 20
#define ROWS_THAT_NEED_VIA 3

/* One function of a row's name. */
struct span {
	const char *start, *end;
};

static struct span first_function(const char *name)
{
	const char *link = strstr(name, LINK);
	return (struct span){ name, link ? link : name + strlen(name) };
}

static bool next_function(struct span *function)
{
	if (!*function->end)
		return false;
	*function = first_function(function->end + strlen(LINK));
	return true;
}

static size_t length_of(struct span span)
{
	return (size_t)(span.end - span.start);
}

/* Moves the start to the next "::" outside brackets, if there is one. */
static bool drop_scope(struct span *name)
{
	int depth = 0;
	for (const char *at = name->start; at + 2 < name->end; at++) {
		depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) != NULL);
		if (!depth && at > name->start + 1 && cb_starts_with(at, "::")) {
			name->start = at;
			return true;
		}
	}
	return false;
}

/* How many of the scopes in an ending say something: those of a closure do not. */
static size_t count_scopes(struct span ending)
{
	size_t count = 0;
	do
		count += ending.start[2] != '{' && !cb_starts_with(ending.start, "::operator()");
	while (drop_scope(&ending));
	return count;
}

/* The longest ending that fits, or else the shortest that has `scopes` and is no other's. */
static struct span shorten(const struct cb_fit *fit, struct span name, size_t room, size_t scopes)
{
	size_t elision = 0;
	for (struct span next = name; !fit->whole_names && elision + length_of(name) > room &&
				      drop_scope(&next) && count_scopes(next) >= scopes;) {
		uint32_t id;
		if (!cb_map_find(&fit->endings, next.start, length_of(next), &id) ||
		    fit->uses.items[id] > 1)
			break;
		name = next;
		elision = strlen(ELISION);
	}
	return name;
}

size_t cb_text_width(const char *text)
{
	size_t width = 0;
	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

/* Rust's "<a::Type as b::Trait>::f" has its type inside the brackets: "<*Type as *Trait>::f". */
static bool abridge_impl(struct span name, struct cb_buf *out)
{
	struct span rest = name;
	if (*name.start != '<' || !drop_scope(&rest))
		return false;
	for (const char *at = name.start; at < rest.start;) {
		size_t word = 0;
		while (isalnum((unsigned char)at[word]) || at[word] == '_')
			word++;
		bool scope = word && cb_starts_with(at + word, "::");
		if (!scope)
			cb_buf_add(out, at, MAX(word, 1));
		else if (!cb_ends_with(cb_buf_text(out), ELISION))
			cb_buf_puts(out, ELISION);
		at += scope ? word + 2 : MAX(word, 1);
	}
	cb_buf_add(out, rest.start, length_of(rest));
	return true;
}

/* Appends a function, and returns its width. Its class stays even if `wish` is then passed. */
static size_t add_function(struct cb_fit *fit, struct span whole, size_t wish, size_t room,
			   struct cb_buf *line)
{
	struct span name = shorten(fit, whole, wish, 2);
	if (length_of(name) >= room)
		name = shorten(fit, whole, room, 1);
	size_t before = line->length;
	cb_buf_truncate(&fit->piece, 0);
	if (fit->whole_names || length_of(whole) <= wish || !abridge_impl(whole, &fit->piece)) {
		cb_buf_puts(&fit->piece, name.start > whole.start ? ELISION : "");
		cb_buf_add(&fit->piece, name.start, length_of(name));
	}
	cb_escape_text(line, cb_buf_text(&fit->piece));
	line->failed |= fit->piece.failed;
	return cb_text_width(cb_buf_text(line) + before);
}

/* How much a row says after its name, from the most to the least. */
enum detail { EVERYTHING, SHORT_LINES, SHORT_VIA, NO_VIA, NO_FILE };

static void add_gap(struct cb_buf *place, const char *gap)
{
	cb_buf_puts(place, place->length ? gap : "");
}

static void add_via(const struct cb_fit *fit, const char *via, enum detail detail,
		    struct cb_buf *place)
{
	CB_SCOPED(cb_buf, name);
	struct span last = { via, via + strlen(via) };
	while (detail == SHORT_VIA && drop_scope(&last))
		continue;
	if (fit->whole_names || last.start > via)
		cb_buf_puts(&name, last.start > via ? last.start + strlen("::") : via);
	else
		cb_add_via(&name, via);
	add_gap(place, "  ");
	cb_buf_puts(place, "via ");
	cb_escape_text(place, cb_buf_text(&name));
	place->failed |= name.failed;
}

/* Such as "parse.c:12 (1 of 3 lines) (indirect)  via strdup", less a place that the row's name
 * holds. In short that is "parse.c:12,... (indirect)", and at the least ":12,... (?)". */
static void spell_place(const struct cb_fit *fit, const struct cb_row *row, enum detail detail,
			struct cb_buf *place)
{
	cb_buf_truncate(place, 0);
	if (row->file) {
		if (detail < NO_FILE)
			cb_escape_text(place, cb_basename(row->file));
		if (row->line)
			cb_buf_printf(place, ":%" PRIu32, row->line);
		if (strstr(row->name, cb_buf_text(place)))
			cb_buf_truncate(place, 0);
	}
	if (row->lines > 1 && detail >= SHORT_LINES && place->length) {
		cb_buf_puts(place, ",...");
	} else if (row->lines > 1) {
		add_gap(place, " ");
		cb_buf_printf(place, "(1 of %" PRIu32 " lines)", row->lines);
	}
	if (row->indirect) {
		add_gap(place, " ");
		cb_buf_puts(place, detail < NO_FILE ? "(indirect)" : "(?)");
	}
	/* The callers that follow would seem to be the via's. */
	if (row->via && detail < NO_VIA && !strstr(row->name, LINK))
		add_via(fit, row->via, detail, place);
}

/* Appends the row's first function, and spells as much of its place as fits beside that. Returns
 * the column at which the function ends. */
static size_t add_first(struct cb_fit *fit, const struct cb_row *row, struct cb_buf *place,
			struct cb_buf *line)
{
	struct span name = first_function(row->name);
	size_t before = line->length;
	/* The class goes after the via, and the file after that. */
	for (int keeps_class = 1; keeps_class >= 0; keeps_class--) {
		for (enum detail detail = EVERYTHING; detail <= (keeps_class ? NO_VIA : NO_FILE);
		     detail++) {
			spell_place(fit, row, detail, place);
			size_t taken = place->length ? MIN(place->length + 2, fit->room) : 0;
			size_t left = fit->room - taken;
			size_t used =
				add_function(fit, name, left, keeps_class ? fit->room : left, line);
			if (used <= left || fit->whole_names)
				return used;
			cb_buf_truncate(line, before);
		}
	}
	spell_place(fit, row, SHORT_VIA, place);
	return add_function(fit, name, fit->room, fit->room, line);
}

static void new_line(const struct cb_fit *fit, struct cb_buf *line)
{
	cb_buf_printf(line, "\n%*s", (int)fit->indent, "");
}

void cb_add_via(struct cb_buf *out, const char *via)
{
	struct span name = { via, via + strlen(via) };
	CB_SCOPED(cb_buf, abridged);
	if (abridge_impl(name, &abridged)) {
		cb_buf_puts(out, cb_buf_text(&abridged));
		out->failed |= abridged.failed;
		return;
	}
	/* std::vector::push_back stays, and alloc::vec::Vec::push becomes Vec::push. */
	size_t scopes = 0;
	for (struct span rest = name; drop_scope(&rest);)
		scopes++;
	for (size_t left = scopes > 2 ? scopes - 1 : 0; left; left--)
		drop_scope(&name);
	cb_buf_puts(out, name.start > via ? name.start + strlen("::") : via);
}

static void note_via(struct cb_fit *fit, const struct cb_row *row)
{
	CB_SCOPED(cb_buf, via);
	add_via(fit, row->via, EVERYTHING, &via);
	size_t width = fit->indent + fit->room, room = width - MIN(width, via.length + 1);
	add_function(fit, first_function(row->name), MIN(room, fit->room), room, &fit->vias);
	cb_buf_printf(&fit->vias, " %s\n", cb_buf_text(&via));
	fit->vias.failed |= via.failed;
}

void cb_fit_add(struct cb_fit *fit, const struct cb_row *row, struct cb_buf *line)
{
	CB_SCOPED(cb_buf, place);
	size_t used = add_first(fit, row, &place, line);
	line->failed |= place.failed;
	if (fit->rows++ < ROWS_THAT_NEED_VIA && row->via && !strstr(row->name, LINK) &&
	    !strstr(cb_buf_text(&place), "via "))
		note_via(fit, row);
	if (place.length) {
		size_t start = MAX(used + 2, fit->place_at);
		/* Lining a place up is not worth a second line, for it or for the callers. */
		if (start + place.length + strlen(first_function(row->name).end) > fit->room)
			start = used + 2;
		if (start + place.length > fit->room) {
			new_line(fit, line);
			used = 0;
			start = 2;
		}
		cb_buf_printf(line, "%*s%s", (int)(start - used), "", place.data);
		used = start + place.length;
	}
	for (struct span caller = first_function(row->name); next_function(&caller);) {
		if (used + strlen(LINK) + length_of(caller) > fit->room) {
			new_line(fit, line);
			used = 0;
		}
		cb_buf_puts(line, LINK);
		used += strlen(LINK);
		used += add_function(fit, caller, fit->room - used, fit->room - used, line);
	}
}

static struct cb_error *count_endings(struct cb_fit *fit, struct span name)
{
	uint32_t id;
	size_t known = fit->functions.count;
	CB_TRY(cb_map_add(&fit->functions, name.start, length_of(name), &id));
	while (id == known && drop_scope(&name)) {
		uint32_t ending;
		CB_TRY(cb_map_add(&fit->endings, name.start, length_of(name), &ending));
		CB_TRY(CB_RESERVE(&fit->uses, ending + 1));
		fit->uses.items[ending]++;
	}
	return NULL;
}

struct cb_error *cb_fit_init(struct cb_fit *fit, const struct cb_table *table, size_t indent,
			     struct cb_screen screen)
{
	fit->indent = indent;
	fit->whole_names = screen.whole_names;
	/* A tree's rows are indented, and stay one to a line. */
	fit->room = table->source ? SIZE_MAX : MAX(screen.columns, indent + LEAST_ROOM) - indent;
	bool marks = false;
	CB_EACH (row, &table->rows) {
		marks |= row->marked;
		struct span function = first_function(row->name);
		do
			CB_TRY(count_endings(fit, function));
		while (next_function(&function));
	}
	fit->room -= marks ? strlen(CB_ROW_MARK) : 0;

	size_t longest_place = 0;
	CB_EACH (row, &table->rows) {
		CB_SCOPED(cb_buf, place);
		CB_SCOPED(cb_buf, name);
		size_t used = add_first(fit, row, &place, &name);
		CB_TRY(cb_buf_check(&place));
		CB_TRY(cb_buf_check(&name));
		if (!place.length || strstr(row->name, LINK))
			continue;
		fit->place_at = MAX(fit->place_at, used + 2);
		longest_place = MAX(longest_place, place.length);
	}
	fit->place_at = MIN(fit->place_at, fit->room - MIN(fit->room, longest_place));
	return NULL;
}

void cb_fit_deinit(struct cb_fit *fit)
{
	cb_map_deinit(&fit->functions);
	cb_map_deinit(&fit->endings);
	free(fit->uses.items);
	cb_buf_deinit(&fit->piece);
	cb_buf_deinit(&fit->vias);
}
