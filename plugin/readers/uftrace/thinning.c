/* With -C, uftrace keeps a call only if it leads to one of the functions named there. Any other
 * function has too few calls in the trace, or none, and the trace does not show it. */
#include "readers/uftrace/recording.h"

/* Appends the function's name if a watch wants it and -C does not. */
static struct cb_error *check_symbol(const struct cb_uf_recording *recording, const char *symbol,
				     struct cb_buf *missed)
{
	CB_SCOPED(cb_names, names);
	const struct cb_name *name;
	CB_TRY(cb_names_get(&names, symbol, strlen(symbol), &name));
	bool watched = false;
	CB_EACH (watch, &recording->settings->watch)
		watched |= cb_watch_matches(watch, name);
	/* With -l, operator new is kept for the malloc beneath it. */
	if (!watched || name->stage == CB_STAGE_COLD ||
	    (name->allocator && name->scoped && recording->info.options.nested &&
	     cb_uf_patterns_match(&recording->callers, "malloc")))
		return NULL;

	CB_SCOPED(cb_buf, spelling);
	cb_uf_spell(&spelling, name, &recording->info);
	CB_TRY(cb_buf_check(&spelling));
	if (!cb_uf_patterns_match(&recording->callers, cb_buf_text(&spelling)))
		cb_buf_puts(missed, name->form[CB_FORM_SIMPLE]);
	return cb_buf_check(missed);
}

struct cb_error *cb_uf_note_thinning(struct cb_uf_recording *recording)
{
	const struct cb_settings *settings = recording->settings;
	if (!recording->callers.count || recording->profile->made_to_order)
		return NULL;
	if (!cb_settings_need_watches_alone(settings))
		CB_TRY(cb_profile_note(
			recording->profile, CB_NOTE,
			"%s holds only the functions that it was recorded for (uftrace -C), "
			"and their callers",
			recording->directory));

	CB_SCOPED(cb_buf, missed);
	CB_EACH (module, &recording->modules.all) {
		if (cb_module_is_runtime((*module)->path))
			continue;
		CB_TRY(cb_uf_module_load(&recording->modules, *module));
		CB_EACH (symbol, &(*module)->symbols)
			if (!missed.length)
				CB_TRY(check_symbol(recording, symbol->name, &missed));
	}
	if (!missed.length)
		return NULL;
	/* The default list names more than anyone who chose -C by hand has asked for. */
	return cb_profile_note(
		recording->profile, cb_settings_given(settings, "watch") ? CB_LOSS : CB_NOTE,
		"%s did not record all calls to %s (uftrace -C); record again with this WATCH",
		recording->directory, missed.data);
}
