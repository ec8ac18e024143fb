#include "callblame/runtime.h"

#include "names/runtime.h"

#include <ctype.h>

#include "names/rust.h"

/* libc functions that allocate or call back, for stacks that name no modules. */
static const char *const libc_functions[] = {
	"asprintf", "bsearch",	      "clone",	      "clone3",	   "dlopen", "exit",	"fdopen",
	"fgets",    "fopen",	      "fopen64",      "fprintf",   "fputs",  "fread",	"free",
	"fwrite",   "getcwd",	      "getdelim",     "getline",   "mmap",   "munmap",	"opendir",
	"printf",   "pthread_create", "pthread_once", "puts",	   "qsort",  "qsort_r", "read",
	"realpath", "regcomp",	      "sbrk",	      "setlocale", "strdup", "strndup", "vasprintf",
	"vfprintf", "wcsdup",	      "write",	      NULL,
};

/* How the names of libc's inner functions start. */
static const char *const libc_prefixes[] = {
	"_IO_",		"_dl_",		 "__run_exit_handlers",
	"_int_malloc",	"_int_realloc",	 "_int_memalign",
	"_int_free",	"_mid_memalign", "sysmalloc",
	"start_thread", "__fopen_",	 "__alloc_dir",
	"opendir_tail", "__vasprintf",	 "__vfprintf",
	"__asprintf",	"__opendir",	 NULL,
};

static const char *const runtime_prefixes[] = {
	"std::",
	"__gnu_cxx::",
	"__gnu_debug::",
	"__gnu_norm::",
	"__cxxabiv1::",
	"__cxa_",
	"__gthread_",
	"__gxx_personality",
	"_Unwind_",
	"__register_frame",
	"operator delete",
	"__interceptor_",
	"___interceptor_",
	"__asan::",
	"__sanitizer::",
	"__rust_",
	"__rdl_",
	"__rustc::",
	"__rg_",
	/* Go's runtime, and the packages that only its standard library may import. */
	"runtime.",
	"runtime/",
	"internal/",
	NULL,
};

static const char *const cgo_prefixes[] = { "_cgo_", "x_cgo_", NULL };

/* The stubs that cgo generates in each package that calls C. */
static const char *const cgo_stubs[] = { "._Cfunc_", "._C2func_", "._cgo_", NULL };

static bool is_standard_allocator(const char *name)
{
	const struct cb_allocator_family *family;
	return cb_allocator_find(name, false, &family) && family == &cb_standard_allocators;
}

const char *cb_libc_public_name(const char *name)
{
	static const char *const prefixes[] = { "__libc_", "_IO_new_", "_IO_", "___", "__", NULL };
	if (cb_starts_with(name, "__GI_") && name[5])
		name += 5;
	if (!strcmp(name, "cfree"))
		return "free";
	const char *bare = name + cb_prefix_among(name, prefixes);
	return is_standard_allocator(bare) || cb_is_one_of(bare, libc_functions) ? bare : name;
}

/* The standard forms take a size or a block, and then only tags from namespace std. A delete may
 * also take the size. */
static bool is_placement(const char *parameters, bool deletes)
{
	for (const char *at = parameters; at && (at = strchr(at, ',')); at++) {
		const char *type = at + 1 + strspn(at + 1, " ");
		static const char *const tags[] = { "std::nothrow_t", "std::align_val_t",
						    "const std::nothrow_t", "__hot_cold_t", NULL };
		bool size = deletes && at == strchr(parameters, ',') &&
			    cb_starts_with(type, "unsigned ");
		if (!size && !cb_prefix_among(type, tags))
			return true;
	}
	return false;
}

void cb_name_classify(struct cb_name *name, enum cb_language language, bool proven)
{
	const char *simple = name->form[CB_FORM_SIMPLE];
	const struct cb_allocator_family *family;
	const struct cb_allocator *entry = cb_allocator_find(simple, proven, &family);
	bool is_operator = entry && strstr(entry->name, "operator ");
	/* C's allocators have C linkage, so valloc(Vector *, int) is another function. */
	if (name->scoped && !is_operator && family != &cb_rust_allocators)
		entry = NULL;
	bool gives = entry && entry->rule.gives;
	bool placement = is_operator && is_placement(name->parameters, !gives);
	if (entry && !placement) {
		*(gives ? &name->allocator : &name->deallocator) = entry;
		name->family = family;
	}
	name->placement = placement && gives;
	name->forwards = !name->placement && (cb_starts_with(simple, "operator new") ||
					      cb_starts_with(simple, "operator delete"));
	name->libc = !name->scoped && (cb_is_one_of(simple, libc_functions) ||
				       cb_prefix_among(simple, libc_prefixes));
	bool reserved = cb_starts_with(name->raw, "__GI_") || cb_starts_with(name->raw, "__libc_");
	name->cgo = cb_prefix_among(simple, cgo_prefixes);
	name->runtime = gives || reserved || name->cgo ||
			cb_prefix_among(simple, runtime_prefixes) || !strcmp(simple, "_start") ||
			cb_contains_any(simple, cgo_stubs) || cb_rust_is_runtime(name, language);
	name->renamed &= !reserved;
}

/* dealloc frees, and prealloc keeps what it gets. */
static bool is_prefixed(const char *name, const char *word)
{
	size_t before = (size_t)(word - name);
	return (before >= 2 && !strncasecmp(word - 2, "dealloc", 7)) ||
	       strcasestr(name, "prealloc");
}

bool cb_name_says_allocator(const struct cb_name *name)
{
	static const char *const words[] = { "malloc", "calloc",  "realloc",
					     "strdup", "strndup", "memdup" };
	const char *last = name->form[CB_FORM_SIMPLE];
	for (const char *at = last; *(at += strcspn(at, ":."));)
		last = ++at;
	for (size_t i = 0; i < CB_COUNT(words); i++)
		for (const char *at = last; (at = strcasestr(at, words[i])); at++)
			if (!islower((unsigned char)at[strlen(words[i])]) && !is_prefixed(last, at))
				return true;
	const char *word = strcasestr(last, "alloc");
	return word && !is_prefixed(last, word) &&
	       (!word[strlen("alloc")] || !strcasecmp(word, "allocate"));
}

bool cb_module_is_runtime(const char *module)
{
	static const char *const libraries[] = {
		"libc",	       "libm",	       "libdl",	      "librt",	     "libpthread",
		"libstdc++",   "libc++",       "libc++abi",   "libgcc_s",    "libgcc_eh",
		"libunwind",   "libatomic",    "libjemalloc", "libtcmalloc", "libtcmalloc_minimal",
		"libmimalloc", "libtbbmalloc", "libumem",     "libasan",     "libtsan",
		"liblsan",     "ld",	       NULL,
	};
	static const char *const prefixes[] = {
		"ld-linux",  "ld-musl",		  "libstd-",	"libclang_rt.",
		"libmcount", "callblame-preload", "libsystem_", NULL,
	};
	if (!module)
		return false;
	const char *file = cb_basename(module);
	for (const char *const *library = libraries; *library; library++) {
		/* libc.so.6, libc-2.31.so, libc++.1.dylib */
		if (!cb_starts_with(file, *library))
			continue;
		const char *rest = file + strlen(*library);
		if (cb_starts_with(rest, ".so") || !strcmp(rest, ".a") ||
		    ((*rest == '-' || *rest == '.') && isdigit((unsigned char)rest[1])))
			return true;
	}
	return cb_prefix_among(file, prefixes);
}
