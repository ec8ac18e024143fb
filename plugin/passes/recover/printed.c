#include "passes/recover/printed.h"

#include "binary/symbols.h"
#include "passes/recover/edge.h"
#include "sources/perf/delegation.h"

/* A file is loaded at a multiple of this. */
#define PAGE 4096
/* A search reads all of a file's symbols, so after this many failures it counts as another build.
 */
#define MOST_FAILED_SEARCHES 64

struct placement {
	uint64_t bias; /* that the latest process added to the file's addresses */
	int failures;
};

struct printed_code {
	struct cb_profile *profile;
	/* The symboliser's own, so that the text's profile gets no frames but those recovered. */
	struct cb_profile files;
	struct cb_symboliser symboliser;
	struct cb_recovery recovery;
	CB_ARRAY(struct placement) placements; /* by module */
	CB_ARRAY(cb_frame) spelt;	       /* by procedure: 1 + its frame in `profile` */
	bool omits_parameters;		       /* as perf's own demangler does */
};

static void printed_code_deinit(struct printed_code *code)
{
	free(code->placements.items);
	free(code->spelt.items);
	cb_recovery_deinit(&code->recovery);
	cb_symboliser_deinit(&code->symboliser);
	cb_profile_deinit(&code->files);
}

static bool same_name(const struct cb_name *a, const struct cb_name *b)
{
	return !strcmp(a->form[CB_FORM_SIMPLE], b->form[CB_FORM_SIMPLE]);
}

static struct cb_error *has_name(struct printed_code *code, const struct cb_symbol *symbol,
				 const struct cb_name *wanted, bool *ret)
{
	const struct cb_name *name;
	CB_TRY(cb_profile_name(&code->files, symbol->name, strlen(symbol->name), &name));
	*ret = same_name(name, wanted);
	return NULL;
}

/* perf may prefer another alias, or know a name from a debug file that was not read here. */
static struct cb_error *agrees(struct printed_code *code, const struct cb_printed_frame *frame,
			       const struct cb_module_site *site, bool *ret)
{
	const struct cb_procedure *procedure = site->procedure;
	const struct cb_name *name = frame->function->name;
	const bool nameless = cb_frame_lacks_symbol(procedure->info),
		   runtime = procedure->dso->module->runtime;
	/* perf also names stubs wrongly, and gives labels in assembly a size. */
	*ret = cb_procedure_is_stub(procedure) || (nameless && name->unknown) ||
	       (runtime && !procedure->size);
	if (*ret || (frame->has_offset && site->address - frame->offset != procedure->start))
		return NULL;
	const struct cb_binary *binary = procedure->dso->binary;
	*ret = same_name(procedure->name, name) ||
	       (frame->has_offset ? nameless || runtime : nameless && runtime);
	for (const struct cb_symbol *alias = cb_binary_symbol_at(binary, procedure->start);
	     alias && !*ret; alias = cb_binary_next_alias(binary, alias))
		CB_TRY(has_name(code, alias, name, ret));
	return NULL;
}

/* Sets *ret to the frame's site, if it is at this address of the file. */
static struct cb_error *try_address(struct printed_code *code, const struct cb_printed_frame *frame,
				    struct cb_dso *dso, uint64_t address,
				    struct cb_module_site **ret)
{
	uint64_t offset;
	if (!cb_binary_offset_of(dso->binary, address, &offset))
		return NULL;
	struct cb_module_site *site;
	bool right;
	CB_TRY(cb_symbolise(&code->symboliser, dso, address,
			    frame->exact ? CB_EXACT_ADDRESS : CB_RETURN_ADDRESS, &site));
	CB_TRY(agrees(code, frame, site, &right));
	*ret = right ? site : NULL;
	return NULL;
}

/* Sets *ret to the only function that has the frame's name and its place in a page, or to 0. */
static struct cb_error *search(struct printed_code *code, const struct cb_printed_frame *frame,
			       const struct cb_binary *binary, uint64_t *ret)
{
	size_t count = 0;
	CB_EACH (symbol, &binary->functions) {
		bool found = false;
		if ((frame->address - frame->offset - symbol->address) % PAGE == 0 &&
		    symbol->address != *ret)
			CB_TRY(has_name(code, symbol, frame->function->name, &found));
		*ret = found ? symbol->address : *ret;
		count += found;
	}
	*ret = count == 1 ? *ret : 0;
	return NULL;
}

/* Some versions of perf print an offset in the file, and others an address in the process. */
static struct cb_error *find_site(struct printed_code *code, const struct cb_printed_frame *frame,
				  struct cb_module_site **ret)
{
	struct cb_dso *dso;
	CB_TRY(cb_symbolise_module(&code->symboliser, frame->function->module->path, NULL, &dso));
	if (!dso->arch)
		return NULL;
	/* perf has the names in a standard library's debug file too. */
	CB_TRY(cb_binary_load_all_symbols(dso->binary));
	CB_TRY(CB_RESERVE(&code->placements, dso->id + (size_t)1));
	struct placement *placement = &code->placements.items[dso->id];
	uint64_t address, start = 0;
	if (cb_binary_address_of(dso->binary, frame->address, &address))
		return try_address(code, frame, dso, address, ret);
	CB_TRY(try_address(code, frame, dso, frame->address - placement->bias, ret));
	if (*ret || !frame->has_offset || placement->failures == MOST_FAILED_SEARCHES)
		return NULL;
	CB_TRY(search(code, frame, dso->binary, &start));
	placement->failures = start ? 0 : placement->failures + 1;
	if (!start)
		return NULL;
	placement->bias = frame->address - frame->offset - start;
	return try_address(code, frame, dso, start + frame->offset, ret);
}

static struct cb_error *examine(void *context, const struct cb_printed_frame *frame,
				struct cb_examined_frame *ret)
{
	struct printed_code *code = context;
	const struct cb_name *name = frame->function->name;
	code->omits_parameters |= name->scoped && !name->parameters;
	struct cb_module_site *site = NULL;
	CB_TRY(find_site(code, frame, &site));
	*ret = (struct cb_examined_frame){ .site = site };
	if (!site)
		return NULL;
	struct cb_decoded_call call = { 0 };
	bool framed = true;
	if (!frame->exact)
		CB_TRY(cb_code_call(&code->recovery.code, site, &call));
	ret->after_call = call.callee || call.pointer;
	if (frame->exact || ret->after_call)
		CB_TRY(cb_code_has_frame(&code->recovery.code, site, &framed));
	ret->frameless = !framed;
	return NULL;
}

/* The frame that the text would have had for a function, so that the two are one row. */
static struct cb_error *spell(struct printed_code *code, const struct cb_procedure *procedure,
			      cb_frame *ret)
{
	CB_TRY(CB_RESERVE(&code->spelt, procedure->id + (size_t)1));
	cb_frame *known = &code->spelt.items[procedure->id];
	if (!*known) {
		const struct cb_frame_info *info = cb_profile_info(&code->files, procedure->called);
		const struct cb_name *name = info->function.name;
		const struct cb_frame_info rest = {
			.function = { .start = info->function.start,
				      .has_start = info->function.has_start }
		};
		bool shortened =
			code->omits_parameters && name->scoped && !cb_procedure_is_stub(procedure);
		CB_TRY(cb_profile_function(code->profile,
					   shortened ? name->form[CB_FORM_TEMPLATES] : name->raw,
					   cb_frame_path(info), &rest, known));
		++*known;
	}
	*ret = *known - 1;
	return NULL;
}

static struct cb_error *recover(void *context, const void *inner_site, const void *outer,
				struct cb_frames *frames)
{
	struct printed_code *code = context;
	const struct cb_procedure *inner = ((const struct cb_module_site *)inner_site)->procedure;
	struct cb_missing missing;
	cb_frame frame;
	CB_TRY(cb_recover_edge(&code->recovery, outer, inner, 0, &missing));
	if (missing.gap) {
		CB_TRY(cb_profile_gap(code->profile, &frame));
		CB_TRY(CB_PUSH(frames, frame));
	}
	/* On arm64 perf puts in the link register itself, and then nothing was skipped. */
	if (!missing.callee || (missing.callee == inner && inner->dso->arch->unwind->links))
		return NULL;
	CB_TRY(spell(code, missing.callee, &frame));
	return CB_PUSH(frames, frame);
}

struct cb_error *cb_read_recovered_text(struct cb_profile *profile,
					const struct cb_settings *settings, struct cb_lines *lines,
					enum cb_source source)
{
	const unsigned flat = 1 << CB_REPORT_TOP | 1 << CB_REPORT_LIBS | 1 << CB_REPORT_FOLDED;
	CB_SCOPED(printed_code, code);
	code.profile = profile;
	code.symboliser.profile = &code.files;
	code.recovery.code.symboliser = &code.symboliser;
	const struct cb_text_code calls = { examine, recover, &code,
					    .blames = !cb_settings_report_only(settings, flat) };
	return cb_read_text(profile, lines, source, settings->recover ? &calls : NULL);
}
