#include "passes/symbolise_process.h"

static bool is_module_of(const struct cb_dso *dso, const struct cb_place *place)
{
	if (!dso || !dso->path || !place->path)
		return dso && dso->path == place->path;
	size_t length = MIN(place->build_id_length, sizeof(dso->mapped.build_id));
	return length == dso->mapped.build_id_length &&
	       (!length || !memcmp(dso->mapped.build_id, place->build_id, length)) &&
	       !strcmp(dso->path, place->path);
}

static struct cb_error *find_module(struct cb_symboliser *symboliser, const struct cb_place *place,
				    struct cb_dso **ret)
{
	char hex[2 * sizeof((*ret)->mapped.build_id) + 1];
	size_t length = MIN(place->build_id_length, sizeof((*ret)->mapped.build_id));
	cb_spell_hex(place->build_id, length, hex);
	CB_TRY(cb_symbolise_module(symboliser, place->path, hex, ret));
	if (length)
		memcpy((*ret)->mapped.build_id, place->build_id, length);
	(*ret)->mapped.build_id_length = length;
	return NULL;
}

struct cb_error *cb_symbolise_uncached(struct cb_process_symboliser *process, uint64_t address,
				       enum cb_address_kind kind, struct cb_recent_pc *recent)
{
	const struct cb_address_space *space = &process->space;
	const uint64_t past = kind == CB_RETURN_ADDRESS;
	struct cb_place place = { 0 };
	if (!space->find(space->context, address - past, &place))
		place = (struct cb_place){ 0 };
	struct cb_dso *dso = recent->dso;
	if (!is_module_of(dso, &place))
		CB_TRY(find_module(process->symboliser, &place, &dso));

	uint64_t linked = place.offset;
	bool in_file = dso->binary && cb_binary_address_of(dso->binary, place.offset, &linked);
	linked += past;
	dso->mapped.space = space;
	dso->mapped.bias = address - linked;
	/* A JIT's symbol map names scattered pieces of memory, which come and go one by one. */
	dso->mapped.epoch = (in_file || place.symbol) && !place.jitted ? process->epoch : 0;
	dso->symbolised = place.symbolised;
	/* With no file here, only a symbol shows that the source reads the right one. */
	bool readable = dso->binary ? dso->binary->arch == place.arch : dso->arch || place.symbol;
	dso->arch = readable ? place.arch : NULL;

	struct cb_module_site *site = recent->pc.site;
	if (dso != recent->dso || site->address != linked)
		CB_TRY(cb_symbolise(process->symboliser, dso, linked, kind, &site));
	*recent = (struct cb_recent_pc){ { site, address }, dso };
	return NULL;
}
