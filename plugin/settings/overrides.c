/* Where settings come from, in rising order of strength: env file, environment, flags. */
#include "callblame/overrides.h"

#include "callblame/settings.h"

#include "callblame/suggest.h"
#include "settings/envfile.h"

#define DEFAULT_FILE "callblame.env"

struct cb_error *cb_overrides_add(struct cb_overrides *overrides, const char *name,
				  const char *value)
{
	/* --watch a --watch b means both. */
	static const char *const lists[] = { "watch",	"skip",	  "own", "focus",
					     "exclude", "forbid", NULL };
	CB_EACH (earlier, overrides) {
		char *both;
		if (strcmp(earlier->name, name) || !cb_is_one_of(name, lists))
			continue;
		if (asprintf(&both, "%s%s%s", *value ? earlier->value : "",
			     *value && *earlier->value ? ", " : "", value) < 0)
			return &cb_no_memory;
		free(earlier->value);
		earlier->value = both;
		return NULL;
	}
	CB_TRY(CB_RESERVE(overrides, overrides->count + 1));
	struct cb_override *added = &overrides->items[overrides->count++];
	added->name = strdup(name);
	added->value = strdup(value);
	return added->name && added->value ? NULL : &cb_no_memory;
}

struct cb_error *cb_overrides_take(struct cb_overrides *overrides, char *const *words, size_t count,
				   size_t *index)
{
	const char *word = words[(*index)++];
	bool dashed = cb_starts_with(word, "--"), short_output = cb_starts_with(word, "-o");
	CB_AUTO_FREE char *name = strdup(short_output ? "output" : word + strspn(word, "-"));
	if (!name)
		return &cb_no_memory;
	char *equals = strchr(name, '=');
	const char *value = short_output && word[2] ? word + 2 : NULL;
	if (equals) {
		*equals = '\0';
		value = equals + 1;
	}

	const char *key = cb_trim(name);
	if (!strncasecmp(key, CB_ENV_PREFIX, strlen(CB_ENV_PREFIX)))
		key += strlen(CB_ENV_PREFIX);
	const struct cb_setting *setting = cb_setting_find(key);
	const struct cb_setting *negated =
		cb_starts_with(key, "no-") ? cb_setting_find(key + 3) : NULL;
	if (negated && !negated->argument && !value)
		return cb_overrides_add(overrides, negated->name, "no");
	if (!setting && !cb_same_word(key, "env"))
		return cb_setting_unknown(*word == '-' ? "--" : "", key);

	if (!value && setting && !setting->argument)
		value = "yes";
	if (!value && (dashed || short_output) && *index < count)
		value = words[(*index)++];
	if (!value)
		return cb_error_new("%s needs a value", word);
	return cb_overrides_add(overrides, setting ? setting->name : "env", value);
}

void cb_overrides_deinit(struct cb_overrides *overrides)
{
	CB_EACH (override, overrides) {
		free(override->name);
		free(override->value);
	}
	free(overrides->items);
}

static struct cb_error *apply_file(struct cb_settings *settings,
				   const struct cb_overrides *overrides)
{
	const char *path = getenv(CB_ENV_PREFIX "ENV");
	CB_EACH (override, overrides)
		if (!strcmp(override->name, "env"))
			path = override->value;
	if (path && *path)
		return cb_settings_read(settings, path, false);
	return access(DEFAULT_FILE, F_OK) ? NULL : cb_settings_read(settings, DEFAULT_FILE, true);
}

static struct cb_error *apply_environment(struct cb_settings *settings)
{
	for (char **entry = environ; entry && *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		if (!equals || !cb_starts_with(*entry, CB_ENV_PREFIX))
			continue;
		CB_AUTO_FREE char *key = strndup(*entry, (size_t)(equals - *entry));
		if (!key)
			return &cb_no_memory;
		const char *name = key + strlen(CB_ENV_PREFIX);
		if (cb_setting_find(name))
			CB_TRY(cb_error_wrap(cb_settings_set(settings, name, equals + 1), "%s",
					     key));
		else if (strcmp(name, "ENV"))
			return cb_error_wrap(cb_setting_unknown(CB_ENV_PREFIX, name),
					     "in the environment");
	}
	return NULL;
}

/* -o report.html means the page, unless the user has said otherwise. */
static struct cb_error *follow_output(struct cb_settings *settings)
{
	static const char *const endings[][3] = {
		{ ".html", "report", "html" },	 { ".pb.gz", "report", "pprof" },
		{ ".pprof", "report", "pprof" }, { ".folded", "report", "folded" },
		{ ".json", "format", "json" },	 { ".tsv", "format", "tsv" },
	};
	for (size_t i = 0; settings->output && i < CB_COUNT(endings); i++)
		if (cb_ends_with(settings->output, endings[i][0]) &&
		    !cb_settings_given(settings, "format") &&
		    !cb_settings_given(settings, endings[i][1]))
			return cb_settings_set(settings, endings[i][1], endings[i][2]);
	return NULL;
}

struct cb_error *cb_settings_load(struct cb_settings *settings,
				  const struct cb_overrides *overrides)
{
	CB_TRY(cb_settings_init(settings));
	CB_TRY(apply_file(settings, overrides));
	CB_TRY(apply_environment(settings));
	CB_EACH (override, overrides)
		if (strcmp(override->name, "env"))
			CB_TRY(cb_error_wrap(
				cb_settings_set(settings, override->name, override->value), "--%s",
				override->name));
	return follow_output(settings);
}
