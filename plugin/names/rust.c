#include "names/rust.h"

#include <ctype.h>

/* C++ code may have a namespace `core` or `alloc` too, so a name that came demangled must also
 * show one of the modules that Rust has there. */
static bool in_rust_library(const char *path, enum cb_language language)
{
	static const char *const crates[] = { "core::", "alloc::", NULL };
	static const char *const modules[] = {
		"alloc::",   "array::",	      "borrow::",  "boxed::",	"cell::",	"clone::",
		"cmp::",     "collections::", "convert::", "default::", "ffi::c_str::", "fmt::",
		"hash::",    "iter::",	      "mem::",	   "ops::",	"option::",	"ptr::",
		"raw_vec::", "rc::",	      "result::",  "slice::",	"str::",	"string::",
		"sync::",    "vec::",	      NULL,
	};
	size_t crate = cb_prefix_among(path, crates);
	return cb_starts_with(path, "std::") || cb_starts_with(path, "hashbrown::") ||
	       (crate && (language == CB_LANGUAGE_RUST || cb_prefix_among(path + crate, modules)));
}

/* <Type as Trait>::f is the library's only if neither the type nor the trait is the user's. */
static bool path_is_runtime(const char *name, enum cb_language language)
{
	if (*name != '<')
		return in_rust_library(name, language);
	const char *end = strstr(name, ">::");
	for (const char *word = name; end && word < end;) {
		size_t length = strcspn(word, " <>&*[](),;");
		if (memchr(word, ':', length) && !in_rust_library(word, CB_LANGUAGE_RUST))
			return false;
		word += length + 1;
	}
	return end != NULL;
}

static const char *skip_disambiguator(const char *at)
{
	const char *end = *at == 's' ? strchr(at, '_') : NULL;
	return end ? end + 1 : at;
}

/* A v0 path names its parents first, down to the crate; for a method, those of the impl block.
 * Returns the crate's length and name, or NULL for a method that its trait provides. */
static const char *v0_crate(const char *at)
{
	for (;;) {
		if (*at == 'C')
			return skip_disambiguator(at + 1);
		if (*at == 'M' || *at == 'X')
			at = skip_disambiguator(at + 1);
		else if (*at == 'N' && isalpha((unsigned char)at[1]))
			at += 2;
		else if (*at == 'I')
			at++;
		else
			return NULL;
	}
}

/* In <Type as Trait>::f, what follows the last " as " that belongs to no inner path. */
static const char *trait_of(const char *name)
{
	const char *trait = "";
	for (int depth = 0; *name; name++) {
		depth += (*name == '<') - (*name == '>' && depth && name[-1] != '-');
		if (!depth)
			break;
		if (depth == 1 && cb_starts_with(name, " as "))
			trait = name + strlen(" as ");
	}
	return trait;
}

bool cb_rust_is_runtime(const struct cb_name *name, enum cb_language language)
{
	static const char *const crates[] = { "4core", "5alloc", "3std", "9hashbrown", NULL };
	const char *simple = name->form[CB_FORM_SIMPLE];
	/* Whoever wrote it, it is the allocator. */
	if (strstr(simple, " as core::alloc::global::GlobalAlloc>::"))
		return true;
	if (!cb_starts_with(name->raw, "_R"))
		return language != CB_LANGUAGE_CXX && path_is_runtime(simple, language);
	const char *crate = v0_crate(name->raw + 2);
	return crate ? cb_prefix_among(crate, crates) : in_rust_library(trait_of(simple), language);
}
