#include "callblame/advice.h"

struct general {
	const char *topic, *text;
};

#define RUN "record with `callblame run`"
#define UNHOOKED "uftrace never records it; `callblame run --perf` does"

static const struct general for_any[] = {
	{ "calls", "traces and probes count calls, and this input has samples" },
	{ "samples", "sampled data has samples, and this input counts calls" },
	{ "period", "only perf's samples have a period" },
	{ "bytes", "record sizes with `callblame run`, or with uftrace's -A malloc@arg1" },
	{ "time", "record with uftrace for time, or use VALUE=period on cpu-clock samples" },
	{ "located", "`perf record -e minor-faults -c 1 -d --phys-data --sample-cpu -- PROGRAM`" },
	{ CB_ADVICE_SIZES, RUN ", or with uftrace's -A malloc@arg1; name a size of your own as in "
			       "WATCH=Arena::alloc@arg2" },
	{ NULL, NULL },
};

static const struct general for_traces[] = {
	{ CB_ADVICE_FUNCTION "__cxa_throw", UNHOOKED },
	{ CB_ADVICE_FUNCTION "__cxa_rethrow", UNHOOKED },
	{ CB_ADVICE_FUNCTION "__cxa_begin_catch", UNHOOKED },
	{ CB_ADVICE_FUNCTION "__cxa_end_catch", UNHOOKED },
	{ CB_ADVICE_FUNCTION "_Unwind_Resume", UNHOOKED },
	{ CB_ADVICE_NO_MALLOC, "`uftrace record -l` also sees the calls inside libraries" },
	{ CB_ADVICE_NO_LIBRARY_CALLS,
	  "the trace has no library calls (--no-libcall, or built with -fno-plt)" },
	{ NULL, NULL },
};

static const char *find(const struct general *advice, const char *topic)
{
	while (advice->topic && strcmp(advice->topic, topic))
		advice++;
	return advice->text;
}

struct cb_error *cb_advice_set(struct cb_profile *profile, const char *topic, const char *text)
{
	uint32_t id;
	CB_TRY(cb_profile_text(profile, text, strlen(text), &text));
	CB_TRY(CB_RESERVE(&profile->advice, profile->advice.count + 1));
	CB_TRY(cb_map_add(&profile->topics, topic, strlen(topic), &id));
	if (id == profile->advice.count)
		profile->advice.items[profile->advice.count++] = text;
	return NULL;
}

const char *cb_advice(const struct cb_profile *profile, const char *topic)
{
	uint32_t id;
	if (cb_map_find(&profile->topics, topic, strlen(topic), &id))
		return profile->advice.items[id];
	CB_EACH (event, &profile->events)
		if ((*event)->kind == CB_EVENT_TRACE && find(for_traces, topic))
			return find(for_traces, topic);
	enum cb_value value = cb_value_find(topic);
	if (!cb_value_is_of_blocks(value))
		return find(for_any, topic);
	/* If the input has the value, it is only one table that lacks it. */
	CB_EACH (event, &profile->events)
		if ((*event)->tree.values[value])
			return value == CB_LOST
				       ? "only `allocations` has it"
				       : "only `allocations` and pools have it; make a pool as in "
					 "--watch 'pool=get@arg1,pool=put@free1'";
	return RUN;
}

const char *cb_advice_for_function(const struct cb_profile *profile, const char *name)
{
	char topic[256];
	int length = snprintf(topic, sizeof(topic), CB_ADVICE_FUNCTION "%s", name);
	return (size_t)length < sizeof(topic) ? cb_advice(profile, topic) : NULL;
}
