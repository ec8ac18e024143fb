#include "callblame/name.h"

#include <ctype.h>

#include "names/cxx.h"
#include "names/lambda.h"
#include "names/runtime.h"

#define OWN_SUFFIX "@own"
#define ALLOCATOR_SUFFIX "@allocator"

/* Cuts one suffix that a compiler gave a copy or a piece of a function. */
static bool cut_clone_suffix(char *text, enum cb_stage *stage)
{
	static const char *const numbered[] = {
		".isra",   ".constprop", ".part",	 ".cold",  ".lto_priv",
		".llvm",   ".__uniq",	 ".specialized", ".clone", ".localalias",
		".__part", ".eh",	 NULL,
	};
	char *end = text + strlen(text), *suffix;
	if (cb_ends_with(text, "]")) {
		suffix = memrchr(text, '[', (size_t)(end - text));
		if (!suffix || suffix - text < 2 || !cb_starts_with(suffix - 1, " [clone ."))
			return false;
		suffix--;
	} else {
		char *number = end;
		while (number > text && isdigit((unsigned char)number[-1]))
			number--;
		bool has_number = number < end && number > text && number[-1] == '.';
		char *word_end = has_number ? number - 1 : end;
		suffix = memrchr(text, '.', (size_t)(word_end - text));
		if (!suffix || suffix == text ||
		    cb_prefix_among(suffix, numbered) != (size_t)(word_end - suffix))
			return false;
		/* With no number, pkg.Class.part and pkg.Class.cold are methods. */
		if (!has_number && strcmp(suffix, ".localalias") &&
		    ((strcmp(suffix, ".cold") && strcmp(suffix, ".eh")) ||
		     (memchr(text, '.', (size_t)(suffix - text)) &&
		      !isdigit((unsigned char)suffix[-1]))))
			return false;
	}
	if (cb_contains_any(suffix, (const char *[]){ ".cold", ".__part", ".eh", NULL }))
		*stage = CB_STAGE_COLD;
	else if (strstr(suffix, ".part") && *stage == CB_STAGE_BODY)
		*stage = CB_STAGE_PART;
	*suffix = '\0';
	return true;
}

/* Cuts what the linker adds: @plt, mold's $plt and $pltgot, and symbol versions. */
static void cut_linkage(char *text, enum cb_stage *stage)
{
	char *at = strrchr(text, '$');
	if (at && at > text && (!strcmp(at, "$plt") || !strcmp(at, "$pltgot"))) {
		*stage = CB_STAGE_STUB;
		*at = '\0';
	}
	if (!(at = strchr(text, '@')) || at == text)
		return;
	const char *version = at + strspn(at, "@");
	if (cb_ends_with(at, "@plt"))
		*stage = CB_STAGE_STUB;
	else if (!isupper((unsigned char)*version) || !strchr(version, '_'))
		return;
	*at = '\0';
}

/* Clang's -fsanitize=alloc-token calls __alloc_token_0_malloc for malloc, and TCMalloc has it. */
static void drop_alloc_token(char *text)
{
	if (!cb_starts_with(text, "__alloc_token_"))
		return;
	const char *id = text + strlen("__alloc_token_"), *end = id + strspn(id, "0123456789");
	if (end > id && *end == '_' && end[1])
		memmove(text, end + 1, strlen(end + 1) + 1);
}

/* Some tools split a legacy Rust name at "::" but leave its hash and its $LT$ escapes. */
static enum cb_language finish_rust(struct cb_buf *out, char *text)
{
	const size_t hash_length = strlen("::h") + 16, length = strlen(text);
	if (length <= hash_length)
		return CB_LANGUAGE_UNKNOWN;
	char *hash = text + length - hash_length;
	if (!cb_starts_with(hash, "::h") || strspn(hash + 3, "0123456789abcdef") != 16)
		return CB_LANGUAGE_UNKNOWN;

	CB_SCOPED(cb_buf, mangled);
	cb_buf_puts(&mangled, "_ZN");
	for (const char *part = text, *end; part <= hash; part = end + 2) {
		end = strstr(part, "::");
		cb_buf_printf(&mangled, "%td%.*s", end - part, (int)(end - part), part);
	}
	cb_buf_printf(&mangled, "17%sE", hash + 2);
	out->failed |= mangled.failed;
	if (cb_demangle(out, cb_buf_text(&mangled), true) != CB_LANGUAGE_RUST) {
		cb_buf_truncate(out, 0);
		cb_buf_add(out, text, length - hash_length);
	}
	return CB_LANGUAGE_RUST;
}

static const char *skip_thunk(const char *text)
{
	static const char *const thunks[] = {
		"non-virtual thunk to ",
		"virtual thunk to ",
		"covariant return thunk to ",
		NULL,
	};
	return text + cb_prefix_among(text, thunks);
}

static struct cb_error *intern(struct cb_names *names, const char *text, const char **ret)
{
	return cb_map_text(&names->texts, text, strlen(text), ret);
}

static struct cb_error *intern_unnumbered(struct cb_names *names, const char **form)
{
	if (!strchr(*form, '#') && !strchr(*form, '$') &&
	    !cb_starts_with(*form, CB_GLOBAL_INITIALISER))
		return NULL;
	CB_SCOPED(cb_buf, text);
	cb_drop_ordinals(&text, *form);
	CB_TRY(cb_buf_check(&text));
	return intern(names, cb_buf_text(&text), form);
}

static struct cb_error *name_lambdas(struct cb_names *names, struct cb_name *name)
{
	name->form[CB_FORM_NUMBERED] = name->form[CB_FORM_SIMPLE];
	if (!name->scoped && !cb_starts_with(name->raw, CB_GLOBAL_INITIALISER))
		return NULL;
	CB_SCOPED(cb_buf, callable);
	cb_find_callable(&callable, name);
	CB_TRY(cb_buf_check(&callable));
	if (callable.length)
		CB_TRY(cb_names_get(names, callable.data, callable.length, &name->invokes));
	CB_TRY(intern_unnumbered(names, &name->form[CB_FORM_SIMPLE]));
	CB_TRY(intern_unnumbered(names, &name->form[CB_FORM_TEMPLATES]));
	return intern_unnumbered(names, &name->form[CB_FORM_SIGNATURE]);
}

/* Sets the simple and template forms, and the parameters, from the signature. */
static struct cb_error *shorten(struct cb_names *names, struct cb_name *name, const char *symbol,
				enum cb_language language)
{
	const char *signature = name->form[CB_FORM_SIGNATURE];
	CB_SCOPED(cb_cxx, parts);
	name->scoped = cb_cxx_parse(&parts, signature);
	if (name->scoped && parts.parameters)
		CB_TRY(cb_map_text(&names->texts, parts.parameters, parts.parameters_length,
				   &name->parameters));
	CB_TRY(cb_buf_check(&parts.simple));

	/* A return type can wrap the whole name; the demangler can leave it out. */
	CB_SCOPED(cb_buf, bare);
	if (!name->scoped && language == CB_LANGUAGE_CXX && cb_demangle(&bare, symbol, false)) {
		cb_buf_truncate(&parts.simple, 0);
		cb_buf_truncate(&parts.templates, 0);
		signature = cb_buf_text(&bare);
		name->scoped = cb_cxx_parse(&parts, signature);
	}
	CB_TRY(cb_buf_check(&bare));
	CB_TRY(cb_buf_check(&parts.simple));
	CB_TRY(cb_buf_check(&parts.templates));

	CB_TRY(intern(names, name->scoped ? cb_buf_text(&parts.simple) : signature,
		      &name->form[CB_FORM_SIMPLE]));
	CB_TRY(intern(names, name->scoped ? cb_buf_text(&parts.templates) : signature,
		      &name->form[CB_FORM_TEMPLATES]));
	name->scoped |= language != CB_LANGUAGE_UNKNOWN;
	return NULL;
}

static struct cb_error *parse(struct cb_names *names, struct cb_name *name)
{
	CB_AUTO_FREE char *symbol = strdup(name->raw);
	if (!symbol)
		return &cb_no_memory;
	name->stage = CB_STAGE_BODY;
	bool own = cb_ends_with(symbol, OWN_SUFFIX);
	bool proven = cb_ends_with(symbol, ALLOCATOR_SUFFIX);
	if (own || proven)
		*strrchr(symbol, '@') = '\0';
	cut_linkage(symbol, &name->stage);
	size_t linked_length = strlen(symbol);
	/* Real names have two or three; the bound keeps a made-up one from taking quadratic time.
	 */
	for (int left = 8; left && cut_clone_suffix(symbol, &name->stage);)
		left--;
	const char *suffixes = name->raw + strlen(symbol);
	int suffixes_length = (int)(linked_length - strlen(symbol));

	drop_alloc_token(symbol);
	CB_SCOPED(cb_buf, full);
	enum cb_language language = cb_demangle(&full, symbol, true);
	if (!language)
		language = finish_rust(&full, symbol);
	if (!language)
		language = cb_demangle_leading(&full, symbol);
	if (!language) {
		const char *public = own ? symbol : cb_libc_public_name(symbol);
		name->renamed = public != symbol;
		cb_buf_puts(&full, public);
	}
	CB_TRY(cb_buf_check(&full));

	const char *signature = skip_thunk(cb_buf_text(&full));
	if (name->stage == CB_STAGE_BODY && signature != cb_buf_text(&full))
		name->stage = CB_STAGE_THUNK;
	else if (name->stage == CB_STAGE_BODY && language == CB_LANGUAGE_CXX)
		name->stage = cb_demangle_stage(symbol);
	CB_TRY(intern(names, signature, &name->form[CB_FORM_SIGNATURE]));

	if (suffixes_length)
		cb_buf_printf(&full, language == CB_LANGUAGE_CXX ? " [clone %.*s]" : "%.*s",
			      suffixes_length, suffixes);
	CB_TRY(cb_buf_check(&full));
	name->form[CB_FORM_FULL] = name->form[CB_FORM_SIGNATURE];
	if (suffixes_length || signature != cb_buf_text(&full))
		CB_TRY(intern(names, cb_buf_text(&full), &name->form[CB_FORM_FULL]));

	CB_TRY(shorten(names, name, symbol, language));
	CB_TRY(name_lambdas(names, name));
	name->unknown = !strcmp(name->raw, CB_UNKNOWN);
	if (!own)
		cb_name_classify(name, language, proven);
	return NULL;
}

struct cb_error *cb_names_get(struct cb_names *names, const char *raw, size_t length,
			      const struct cb_name **ret)
{
	uint32_t id;
	CB_TRY(cb_map_add(&names->raw, raw, length, &id));
	CB_TRY(CB_RESERVE(&names->parsed, names->raw.count));
	names->parsed.count = names->raw.count;
	if (!names->parsed.items[id]) {
		struct cb_name name = { .raw = cb_map_key(&names->raw, id) };
		CB_TRY(parse(names, &name));
		if (!(names->parsed.items[id] = cb_arena_take(&names->arena, sizeof(name))))
			return &cb_no_memory;
		*names->parsed.items[id] = name;
	}
	*ret = names->parsed.items[id];
	return NULL;
}

static struct cb_error *get_marked(struct cb_names *names, const struct cb_name *name,
				   const char *suffix, const struct cb_name **ret)
{
	CB_SCOPED(cb_buf, raw);
	cb_buf_printf(&raw, "%s%s", name->raw, cb_ends_with(name->raw, suffix) ? "" : suffix);
	CB_TRY(cb_buf_check(&raw));
	return cb_names_get(names, raw.data, raw.length, ret);
}

struct cb_error *cb_names_own(struct cb_names *names, const struct cb_name *name,
			      const struct cb_name **ret)
{
	return get_marked(names, name, OWN_SUFFIX, ret);
}

struct cb_error *cb_names_allocator(struct cb_names *names, const struct cb_name *name,
				    const struct cb_name **ret)
{
	return get_marked(names, name, ALLOCATOR_SUFFIX, ret);
}

bool cb_name_has_other_arguments(const struct cb_name *name)
{
	static const char *const suffixes[] = { ".isra", ".constprop", ".part", ".specialized",
						NULL };
	return cb_contains_any(name->raw, suffixes);
}

void cb_names_deinit(struct cb_names *names)
{
	cb_arena_deinit(&names->arena);
	free(names->parsed.items);
	cb_map_deinit(&names->raw);
	cb_map_deinit(&names->texts);
}
