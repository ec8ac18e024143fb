/* `perf script` text: a header line for each sample, and then its frames, leaf first. */
#include "sources/text/perf.h"

#include <xxhash.h>

#include "sources/perf/duplicates.h"
#include "sources/text/perf_frame.h"
#include "sources/text/perf_probe.h"
#include "sources/text/stack.h"

/* An event, as named in the text. */
struct source {
	const char *name;
	uint32_t id;
	struct cb_event *event; /* NULL until its first sample */
	struct cb_perf_probe probe;
	bool unwound; /* the preamble says so */
	bool uncounted;
	bool in_bursts; /* real samples may be equal in every field */
};

/* The sample being read. */
struct sample {
	struct source *source; /* NULL between samples */
	uint64_t period;
	uint64_t tid, time, fields; /* the last is a hash; the time is 0 unless it is exact */
	bool has_period;
	bool headed; /* it began with a header line, so a blank line does not end it */
	bool tabbed; /* its frames start with a tab, as perf's own do */
};

struct perf {
	struct cb_text *text;
	struct cb_map names;
	CB_ARRAY(struct source *) sources; /* by the id of the name */
	struct source *latest;
	struct sample sample;
	struct cb_perf_hit hit; /* if the sample is one */
	struct cb_perf_frames frames;
	struct cb_perf_shapes shapes;
	struct cb_prior_hits prior_hits;
	struct cb_perf_evidence evidence;
	struct cb_duplicates duplicates;
	bool sparse;	 /* headers have few fields, or none */
	bool has_chains; /* frames have lines of their own */
	bool in_record;	 /* after a PERF_RECORD_ line, which may go on for several */
	bool after_blank;
};

/* A tracepoint that counts several units gives a sample for each, and a hardware trace has coarse
 * times. A tracepoint's name has a colon too, but more than modifiers after it. */
static bool may_come_in_bursts(const char *name)
{
	const char *colon = strchr(name, ':');
	return (colon && colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")]) ||
	       cb_starts_with(name, "branches") || cb_starts_with(name, "instructions");
}

static struct cb_error *find_source(struct perf *perf, struct cb_span name, struct source **ret)
{
	if (!perf->latest || !cb_span_is(name, perf->latest->name)) {
		uint32_t id;
		CB_TRY(cb_map_add(&perf->names, name.start, cb_span_length(name), &id));
		if (id == perf->sources.count) {
			CB_TRY(CB_RESERVE(&perf->sources, id + 1));
			struct source *source = calloc(1, sizeof(*source));
			if (!source)
				return &cb_no_memory;
			source->name = cb_map_key(&perf->names, id);
			source->id = id;
			source->in_bursts = may_come_in_bursts(source->name);
			perf->sources.items[perf->sources.count++] = source;
		}
		perf->latest = perf->sources.items[id];
	}
	*ret = perf->latest;
	return NULL;
}

static bool is_duplicate(struct perf *perf, const struct source *source)
{
	const struct sample *sample = &perf->sample;
	const struct cb_text *text = perf->text;
	if (!sample->time)
		return false;
	uint64_t content = sample->fields ^ cb_mix(sample->period) ^
			   (uint64_t)text->stack.count << 48 ^
			   (text->stack.count ? *text->stack.items : 0);
	return cb_repeats_last(&perf->duplicates, source->id, (int32_t)sample->tid, sample->time,
			       content);
}

static struct cb_error *end_sample(struct perf *perf)
{
	struct sample *sample = &perf->sample;
	struct source *source = sample->source;
	if (!source)
		return NULL;
	sample->source = NULL;
	CB_TRY(cb_perf_end_inlining(perf->text, &perf->frames, perf->text->stack.count));
	if (source->uncounted || is_duplicate(perf, source)) {
		perf->text->stack.count = 0;
		return NULL;
	}
	if (perf->frames.hit) {
		perf->hit.unwound |= source->unwound;
		return cb_perf_probe_add(perf->text, &source->probe, &perf->prior_hits,
					 &perf->evidence, &perf->hit);
	}
	CB_TRY(cb_perf_callers_apply(perf->text, &perf->frames.callers));
	cb_node node;
	struct cb_tree *tree = &source->event->tree;
	CB_TRY(cb_text_place(perf->text, source->event, &node));
	CB_TRY(cb_tree_add(tree, node, CB_SAMPLES, 1));
	return sample->has_period ? cb_tree_add(tree, node, CB_PERIOD, sample->period) : NULL;
}

static struct cb_error *begin_sample(struct perf *perf, const struct cb_perf_header *header)
{
	struct sample *sample = &perf->sample;
	struct source *source;
	CB_TRY(find_source(perf, header->event, &source));
	source->uncounted |= !source->event && cb_perf_is_uncounted(header);
	if (!source->event && !source->uncounted)
		CB_TRY(cb_profile_event(perf->text->profile, source->name,
					cb_perf_is_probe(header) ? CB_EVENT_PROBE
								 : CB_EVENT_SAMPLED,
					&source->event));
	*sample = (struct sample){ .source = source, .has_period = !cb_span_empty(header->period) };
	if (sample->has_period)
		CB_TRY(cb_text_parse_count(header->period, &sample->period));
	/* A thinned probe has a period: the calls that each hit stands for. */
	perf->frames.hit =
		source->event && source->event->kind == CB_EVENT_PROBE ? &perf->hit : NULL;
	perf->frames.inlined = 0;
	perf->frames.in_header = false;
	cb_perf_callers_begin(&perf->frames.callers, (uint64_t)(source->id + 1) << 32 ^ header->tid,
			      source->unwound || !perf->text->code);
	if (header->tid && (perf->frames.hit || !source->in_bursts) &&
	    cb_perf_header_nanoseconds(header, &sample->time)) {
		sample->tid = header->tid;
		sample->fields = XXH3_64bits(header->rest.start, cb_span_length(header->rest));
	}
	if (perf->frames.hit)
		CB_TRY(cb_perf_hit_init(perf->text, &perf->hit, header,
					sample->period ? sample->period : 1));
	return cb_text_set_task(perf->text, header->pid, header->tid, header->command);
}

static struct cb_error *read_record(struct perf *perf, struct cb_span record)
{
	perf->in_record = true;
	return cb_span_starts(record, "PERF_RECORD_LOST") ? cb_text_lost(perf->text, record) : NULL;
}

static struct cb_error *read_header(struct perf *perf, struct cb_span line,
				    struct cb_perf_header *header)
{
	struct cb_text *text = perf->text;
	CB_TRY(end_sample(perf));
	struct cb_span what = cb_span_empty(header->event) ? header->rest : header->event;
	what = cb_span_skip(cb_span(what.start, line.end), cb_is_blank);
	if (cb_span_starts(what, "PERF_RECORD_"))
		return read_record(perf, what);
	perf->in_record = false;

	struct cb_span frame = cb_perf_header_frame(header);
	struct cb_cached *entry = NULL;
	if (!cb_span_empty(frame))
		CB_TRY(cb_perf_parse_frame(text, &perf->frames, frame, &entry));
	if (text->lines->unended && !entry && (perf->has_chains || perf->frames.has_modules)) {
		text->cut = true;
		return NULL;
	}
	if (cb_span_empty(header->event))
		header->event = cb_span(line.start, line.start);
	CB_TRY(begin_sample(perf, header));
	perf->sample.headed = true;
	perf->frames.in_header = entry;
	return entry ? cb_perf_push_frame(text, &perf->frames, entry) : NULL;
}

/* "# event : name = NAME, ..., exclude_callchain_user = 1": perf unwinds these stacks itself. */
static struct cb_error *read_comment(struct perf *perf, struct cb_span line)
{
	CB_TRY(end_sample(perf));
	if (!cb_span_take(&line, "# event : name = ") ||
	    !cb_span_find(line, " exclude_callchain_user = 1"))
		return NULL;
	struct cb_span name = cb_span_word(&line);
	cb_span_take_back(&name, ",");
	struct source *source;
	CB_TRY(find_source(perf, name, &source));
	source->unwound = true;
	return NULL;
}

static struct cb_error *read_unparsed(struct perf *perf, struct cb_span line)
{
	struct cb_text *text = perf->text;
	if (perf->sample.source && cb_perf_is_source_line(line))
		return cb_perf_read_source_line(text, &perf->frames, line);
	if ((perf->in_record && cb_is_blank(*line.start)) ||
	    cb_span_starts(line, CB_PERF_REGISTERS))
		return NULL;
	if (perf->sample.source || text->stacks || cb_is_blank(*line.start)) {
		/* What was cut is not this sample if a blank line came first. */
		if (perf->after_blank)
			CB_TRY(end_sample(perf));
		return cb_text_refuse(text, line, "a sample's header or a frame");
	}
	return cb_text_skip_line(text);
}

/* Takes a blank line and a header of a known shape from the buffer, if frames come next. */
static bool take_known_header(struct perf *perf, struct cb_perf_header *header)
{
	struct cb_lines *lines = perf->text->lines;
	struct cb_span unread = { lines->start, lines->end };
	if (!cb_span_take(&unread, "\n") || !cb_perf_shapes_parse(&perf->shapes, unread, header) ||
	    !cb_span_starts(header->rest, " \n\t"))
		return false;
	header->rest.end = header->rest.start + strlen(" ");
	lines->start += header->rest.end + 1 - lines->start;
	lines->number += 2;
	return true;
}

/* Goes on straight from the buffer while nothing in it is new. */
static struct cb_error *read_known(struct perf *perf)
{
	for (struct cb_perf_header header;;) {
		CB_TRY(cb_perf_push_known(perf->text, &perf->frames));
		if (!take_known_header(perf, &header))
			return NULL;
		CB_TRY(end_sample(perf));
		CB_TRY(begin_sample(perf, &header));
		perf->sample.headed = perf->sample.tabbed = true;
	}
}

static struct cb_error *read_frame(struct perf *perf, struct cb_span line)
{
	struct sample *sample = &perf->sample;
	bool tabbed = *line.start == '\t';
	/* Beneath the frames, perf puts the sample's physical address. */
	if (sample->source && sample->tabbed && !tabbed &&
	    cb_span_all(cb_span_trim(line), cb_is_hex))
		return NULL;
	/* Unindented, a word such as "bad" passes for an address, so it needs the module too. */
	struct cb_cached *entry = NULL;
	if (cb_is_blank(*line.start) || cb_span_ends(cb_span_trim(line), ")") ||
	    !(perf->frames.has_modules || sample->tabbed))
		CB_TRY(cb_perf_parse_frame(perf->text, &perf->frames, line, &entry));
	if (!entry)
		return read_unparsed(perf, line);
	if (!sample->source) {
		if (!perf->sparse)
			return cb_text_refuse(perf->text, line,
					      "a sample's header before its frames");
		struct cb_span none = { line.start, line.start };
		CB_TRY(begin_sample(perf, &(struct cb_perf_header){ .event = none, .rest = none }));
	}
	if (perf->frames.in_header)
		perf->text->stack.count = perf->frames.inlined = perf->hit.probed_frames = 0;
	perf->frames.in_header = false;
	sample->tabbed = tabbed;
	perf->has_chains = true;
	CB_TRY(cb_perf_push_frame(perf->text, &perf->frames, entry));
	return read_known(perf);
}

static bool parse_header(struct perf *perf, struct cb_span line, struct cb_perf_header *header)
{
	if (cb_perf_shapes_parse(&perf->shapes, line, header))
		return true;
	if (!cb_perf_parse_header(line, perf->sparse, header))
		return false;
	if (!cb_span_find(line, "PERF_RECORD_"))
		cb_perf_shapes_add(&perf->shapes, line, header);
	return true;
}

static struct cb_error *read_line(void *context, struct cb_span line)
{
	struct perf *perf = context;
	struct cb_perf_header header;
	struct cb_error *err;
	bool blank = cb_span_empty(cb_span_skip(line, cb_is_blank));
	if (blank && perf->text->lines->unended && *line.start == '\t')
		err = read_unparsed(perf, line); /* all that is left of a frame */
	else if (blank)
		err = perf->sample.headed ? NULL : end_sample(perf);
	else if (cb_span_starts(line, "PERF_RECORD_"))
		err = read_record(perf, line);
	else if (cb_perf_is_source_code(line))
		return NULL;
	else if (cb_span_starts(cb_span_skip(line, cb_is_blank), "instruction trace error"))
		return cb_text_lost(perf->text, line);
	else if (parse_header(perf, line, &header))
		err = read_header(perf, line, &header);
	else if (*line.start == '#')
		err = read_comment(perf, line);
	else
		err = read_frame(perf, line);
	perf->after_blank = blank;
	return err;
}

static struct cb_error *read_end(void *context)
{
	struct perf *perf = context;
	/* perf puts a blank line even after an empty chain. */
	if (perf->sample.source && perf->has_chains && !perf->text->stack.count &&
	    !perf->after_blank)
		perf->text->cut = true;
	CB_TRY(end_sample(perf));
	for (size_t i = 0; i < perf->sources.count; i++) {
		struct source *source = perf->sources.items[i];
		if (source->event && source->event->kind == CB_EVENT_PROBE)
			CB_TRY(cb_perf_probe_finish(perf->text, &source->probe, &perf->evidence,
						    source->event));
	}
	return cb_perf_callers_finish(perf->text, &perf->frames.callers);
}

static void perf_deinit(struct perf *perf)
{
	CB_EACH (source, &perf->sources) {
		cb_perf_probe_deinit(&(*source)->probe);
		free(*source);
	}
	free(perf->sources.items);
	cb_map_deinit(&perf->names);
	cb_perf_callers_deinit(&perf->frames.callers);
	cb_prior_hits_deinit(&perf->prior_hits);
	cb_perf_evidence_deinit(&perf->evidence);
}

static bool has_full_header(struct cb_span preview)
{
	struct cb_perf_header header;
	for (struct cb_span line; cb_span_line(&preview, &line);)
		if (cb_perf_parse_header(line, false, &header))
			return true;
	return false;
}

static struct cb_error *read_perf(struct cb_text *text)
{
	CB_SCOPED(perf, perf);
	perf.text = text;
	perf.sparse = !has_full_header(cb_text_preview(text));
	return cb_text_each_line(text, &perf, read_line, read_end);
}

const struct cb_text_format cb_perf_text = { cb_perf_recognise, read_perf };
