/* The lists follow jemalloc 5.3, mimalloc 2 and 3, gperftools 2.18 and Google's TCMalloc. */
#include "callblame/allocators.h"

#include "callblame/util.h"

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Each takes a name, and then more members of its cb_heap_rule. */
#define ENTRY(text, ...)                                                                           \
	{                                                                                          \
		.name = text, .rule = { __VA_ARGS__ }                                              \
	}
#define RETURNS(text, ...) ENTRY(text, .gives = CB_RETURNS_BLOCK, __VA_ARGS__)
#define STORES(text, ...) ENTRY(text, .gives = CB_STORES_BLOCK, __VA_ARGS__)
#define USUAL(text, ...)                                                                           \
	{                                                                                          \
		text, { .gives = CB_RETURNS_BLOCK, __VA_ARGS__ }, true                             \
	}

/* The signatures that most families share. */
#define MALLOC(text) RETURNS(text, .size = 1)
#define CALLOC(text) RETURNS(text, .count = 1, .size = 2)
#define MEMALIGN(text) RETURNS(text, .size = 2)
#define POSIX_MEMALIGN(text) STORES(text, .size = 3)
#define REALLOC(text) RETURNS(text, .frees = 1, .size = 2)
#define REALLOCARRAY(text) RETURNS(text, .frees = 1, .count = 2, .size = 3)
#define FREE(text) ENTRY(text, .frees = 1)
#define NEW(text) RETURNS(text, .size = 1, .forwards = true)
#define DELETE(text) ENTRY(text, .frees = 1, .forwards = true)
#define REALPATH(text, buffer)                                                                     \
	RETURNS(text, .character = 1, .condition = CB_IF_NO_BUFFER, .subject = (buffer))
#define END                                                                                        \
	{                                                                                          \
		.name = NULL                                                                       \
	}

/* clang-format off */
static const struct cb_allocator standard[] = {
	USUAL("operator new", .size = 1, .forwards = true),
	USUAL("operator new[]", .size = 1, .forwards = true),
	USUAL("malloc", .size = 1),
	USUAL("calloc", .count = 1, .size = 2),
	USUAL("realloc", .frees = 1, .size = 2),
	REALLOCARRAY("reallocarray"),
	MEMALIGN("aligned_alloc"), MEMALIGN("memalign"), POSIX_MEMALIGN("posix_memalign"),
	MALLOC("valloc"), MALLOC("pvalloc"),
	FREE("free"), FREE("free_sized"), FREE("free_aligned_sized"),
	DELETE("operator delete"), DELETE("operator delete[]"),
	END,
};

static const struct cb_allocator supplied[] = {
	RETURNS("strdup", .character = 1), RETURNS("strndup", .character = 1),
	RETURNS("wcsdup", .character = sizeof(wchar_t)),
	REALPATH("realpath", 2), RETURNS("canonicalize_file_name", .character = 1),
	RETURNS("reallocf", .frees = 1, .size = 2, .frees_on_failure = true),
	STORES("reallocarr", .frees = 1, .count = 2, .size = 3),
	MALLOC("alloc_at_least"), MEMALIGN("aligned_alloc_at_least"), FREE("vfree"),
	END,
};

static const struct cb_allocator classes[] = {
	NEW("::operator new"), NEW("::operator new[]"),
	DELETE("::operator delete"), DELETE("::operator delete[]"),
	END,
};

static const struct cb_allocator rust[] = {
	NEW("__rust_alloc"), NEW("__rust_alloc_zeroed"), DELETE("__rust_dealloc"),
	RETURNS("__rust_realloc", .frees = 1, .size = 4, .forwards = true),
	END,
};

/* A name comes before those that end it, since the prefix may be any text. */
static const struct cb_allocator jemalloc[] = {
	MALLOC("malloc"), CALLOC("calloc"), REALLOC("realloc"), MALLOC("pvalloc"), MALLOC("valloc"),
	POSIX_MEMALIGN("posix_memalign"), MEMALIGN("memalign"), MEMALIGN("aligned_alloc"),
	FREE("free"), FREE("free_sized"), FREE("free_aligned_sized"),
	MALLOC("mallocx"), REALLOC("rallocx"), FREE("sdallocx"), FREE("dallocx"),
	ENTRY("xallocx", .gives = CB_RESIZES_BLOCK, .frees = 1, .size = 2),
	/* Whoever looks up a reset's number will pass it to mallctlbymib. */
	ENTRY("mallctl", .frees_many = true, .condition = CB_IF_ARENA_RESET, .subject = 1),
	ENTRY("mallctlnametomib", .frees_many = true, .condition = CB_IF_ARENA_RESET, .subject = 1),
	/* Redis adds these to its copy. */
	MALLOC("malloc_with_usize"), CALLOC("calloc_with_usize"), REALLOC("realloc_with_usize"),
	FREE("free_with_usize"),
	END,
};

/* A function, and the forms that take a heap first. */
#define AFTER_HEAP(argument) ((argument) + !!(argument))
#define MI_FORM(text, block, items, bytes, ...) \
	RETURNS(text, .frees = (block), .count = (items), .size = (bytes), __VA_ARGS__)
#define MI(text, block, items, bytes, ...) \
	MI_FORM(text, block, items, bytes, __VA_ARGS__), \
	MI_FORM("heap_" text, AFTER_HEAP(block), AFTER_HEAP(items), AFTER_HEAP(bytes), __VA_ARGS__), \
	MI_FORM("theap_" text, AFTER_HEAP(block), AFTER_HEAP(items), AFTER_HEAP(bytes), __VA_ARGS__)
#define MI_ALIGNED(text, ...) \
	MI(text, __VA_ARGS__), MI(text "_aligned", __VA_ARGS__), MI(text "_aligned_at", __VA_ARGS__)

static const struct cb_allocator mimalloc[] = {
	/* The arguments are the old block, the count and the size. */
	MI_ALIGNED("malloc", 0, 0, 1), MI_ALIGNED("zalloc", 0, 0, 1), MI_ALIGNED("calloc", 0, 1, 2),
	MI_ALIGNED("realloc", 1, 0, 2), MI_ALIGNED("rezalloc", 1, 0, 2),
	MI_ALIGNED("recalloc", 1, 2, 3),
	MI("malloc_small", 0, 0, 1), MI("zalloc_small", 0, 0, 1), MI("mallocn", 0, 1, 2),
	MI("reallocn", 1, 2, 3), MI("reallocf", 1, 0, 2, .frees_on_failure = true),
	MI("strdup", 0, 0, 0, .character = 1), MI("strndup", 0, 0, 0, .character = 1),
	REALPATH("realpath", 2), REALPATH("heap_realpath", 3),
	RETURNS("mbsdup", .character = 1), RETURNS("wcsdup", .character = sizeof(wchar_t)),
	STORES("dupenv_s", .character = 1),
	REALLOC("expand"), REALLOC("_expand"),
	MALLOC("umalloc"), MALLOC("umalloc_aligned"), MALLOC("umalloc_small"), CALLOC("ucalloc"),
	MALLOC("uzalloc_aligned"), MALLOC("uzalloc_small"), REALLOC("urealloc"),
	MALLOC("valloc"), MALLOC("pvalloc"),
	MEMALIGN("memalign"), MEMALIGN("aligned_alloc"), POSIX_MEMALIGN("posix_memalign"),
	REALLOCARRAY("reallocarray"), STORES("reallocarr", .frees = 1, .count = 2, .size = 3),
	REALLOCARRAY("aligned_recalloc"), REALLOCARRAY("aligned_offset_recalloc"),
	MALLOC("new"), MALLOC("new_aligned"), MALLOC("new_nothrow"), MALLOC("new_aligned_nothrow"),
	CALLOC("new_n"), REALLOC("new_realloc"), REALLOCARRAY("new_reallocn"),
	RETURNS("heap_alloc_new", .size = 2), RETURNS("heap_alloc_new_n", .count = 2, .size = 3),
	FREE("free"), FREE("cfree"), FREE("ufree"), FREE("free_small"), FREE("free_size"),
	FREE("free_aligned"), FREE("free_size_aligned"),
	/* A heap is itself a block. Deleting it leaves its blocks alive. */
	FREE("heap_delete"),
	ENTRY("heap_destroy", .frees_many = true), ENTRY("subproc_destroy", .frees_many = true),
	END,
};

#define TC_NEW(text) \
	NEW(text), NEW(text "_nothrow"), NEW(text "_aligned"), NEW(text "_aligned_nothrow")
#define TC_DELETE(text) \
	DELETE(text), DELETE(text "_nothrow"), DELETE(text "_aligned"), \
	DELETE(text "_aligned_nothrow"), DELETE(text "_sized"), DELETE(text "_sized_aligned")

static const struct cb_allocator gperftools[] = {
	MALLOC("malloc"), MALLOC("malloc_skip_new_handler"), CALLOC("calloc"), REALLOC("realloc"),
	MEMALIGN("memalign"), POSIX_MEMALIGN("posix_memalign"), MALLOC("valloc"), MALLOC("pvalloc"),
	FREE("free"), FREE("cfree"), FREE("free_sized"), FREE("free_aligned_sized"),
	TC_NEW("new"), TC_NEW("newarray"), TC_DELETE("delete"), TC_DELETE("deletearray"),
	END,
};

#define GOOGLE_NEW(text) \
	NEW(text), NEW(text "Nothrow"), NEW(text "HotCold"), NEW(text "HotColdNothrow")
#define GOOGLE_DELETE(text) \
	DELETE(text), DELETE(text "Nothrow"), DELETE(text "Aligned"), \
	DELETE(text "AlignedNothrow"), DELETE(text "Sized"), DELETE(text "SizedAligned")
#define SIZE_RETURNING(text) \
	NEW(text), NEW(text "_nothrow"), NEW(text "_hot_cold"), NEW(text "_hot_cold_nothrow")

static const struct cb_allocator tcmalloc[] = {
	MALLOC("Malloc"), CALLOC("Calloc"), REALLOC("Realloc"), REALLOCARRAY("ReallocArray"),
	MEMALIGN("AlignedAlloc"), MEMALIGN("Memalign"), POSIX_MEMALIGN("PosixMemalign"),
	MALLOC("Valloc"), MALLOC("Pvalloc"), MALLOC("AllocAtLeast"), MEMALIGN("AlignedAllocAtLeast"),
	FREE("Free"), FREE("Cfree"), FREE("FreeSized"), FREE("FreeAlignedSized"), FREE("Sdallocx"),
	GOOGLE_NEW("New"), GOOGLE_NEW("NewAligned"),
	GOOGLE_NEW("NewArray"), GOOGLE_NEW("NewArrayAligned"),
	GOOGLE_DELETE("Delete"), GOOGLE_DELETE("DeleteArray"),
	NEW("SizeReturningNew"), NEW("SizeReturningNewAligned"),
	SIZE_RETURNING("new"), SIZE_RETURNING("new_aligned"),
	END,
};
/* clang-format on */

const struct cb_allocator_family cb_standard_allocators = { .functions = standard,
							    .prefixes = LIST("") };
const struct cb_allocator_family cb_supplied_allocators = { .functions = supplied };
const struct cb_allocator_family cb_class_allocators = { .functions = classes };
const struct cb_allocator_family cb_rust_allocators = { .functions = rust };

const struct cb_allocator_family cb_jemalloc = {
	"jemalloc",
	jemalloc,
	.prefixes = LIST("je_", "_rjem_", ""),
	.marks = LIST("arena_malloc_hard", "mallctl", "nallocx"),
	.internals = LIST("je_", "fallback_impl", "fallbackNewImpl"),
	.slow_paths = LIST("je_malloc_default", "je_free_default", "je_sdallocx_default"),
	.mappers = LIST("os_pages_map", "je_pages_map"),
	.text = "<jemalloc>: ",
};

const struct cb_allocator_family *const cb_allocator_families[] = {
	&cb_standard_allocators,
	&cb_supplied_allocators,
	&cb_class_allocators,
	&cb_rust_allocators,
	&(const struct cb_allocator_family){
		"mimalloc",
		mimalloc,
		.prefixes = LIST("mi_"),
		.marks = LIST("_mi_malloc_generic", "mi_option_get", "mi_process_init"),
		/* The last two are old names of free, which it defines when it replaces malloc. */
		.internals = LIST("mi_", "cfree", "vfree"),
		.slow_paths = LIST("_mi_malloc_generic", "mi_free_generic"),
		.mappers = LIST("unix_mmap", "_mi_prim_alloc", "mi_os_prim_alloc"),
		.text = "mimalloc: warning: ",
		.first_mapping = 4 << 20,
	},
	&(const struct cb_allocator_family){
		"tcmalloc",
		gperftools,
		.prefixes = LIST("tc_"),
		.marks = LIST("tcmalloc", "tc_set_new_mode"),
		.internals = LIST("tc_", "tcmalloc", "TCMalloc"),
		.text = "TCMALLOC_TRANSFER_NUM_OBJ",
	},
	&(const struct cb_allocator_family){
		"TCMalloc",
		tcmalloc,
		.prefixes = LIST("TCMallocInternal", "__size_returning_",
				 "tcmalloc_size_returning_operator_"),
		.marks = LIST("TCMallocInternal"),
		.internals = LIST("tcmalloc", "TCMalloc"),
	},
	/* It is last, as it takes any prefix. */
	&cb_jemalloc,
	NULL,
};

static const struct cb_allocator *find_in(const struct cb_allocator_family *family,
					  const char *name, bool proven)
{
	const char *bare = family->prefixes ? name + cb_prefix_among(name, family->prefixes) : name;
	bool by_name = family->prefixes && (bare != name || cb_is_one_of("", family->prefixes));
	bool by_end = proven && (!family->prefixes || family == &cb_jemalloc) &&
		      family != &cb_supplied_allocators;
	if (!by_name && !(proven && !family->prefixes))
		return NULL;
	for (const struct cb_allocator *entry = family->functions; entry->name; entry++)
		if (by_end ? cb_ends_with(name, entry->name)
			   : *bare == *entry->name && !strcmp(bare, entry->name))
			return entry;
	return NULL;
}

const struct cb_allocator *cb_allocator_find(const char *name, bool proven,
					     const struct cb_allocator_family **family)
{
	const struct cb_allocator *entry = NULL;
	for (size_t i = 0; !entry && (*family = cb_allocator_families[i]); i++)
		entry = find_in(*family, name, proven);
	return entry;
}

bool cb_symbol_may_use_heap(const char *symbol)
{
	/* Mangled, a class's operators are nw, na, dl and da, and take a size_t or a pointer. */
	if (cb_starts_with(symbol, "_Z"))
		return symbol[2] == 'n' || symbol[2] == 'd' ||
		       (symbol[2] == 'N' &&
			cb_contains_any(symbol, LIST("nwEm", "naEm", "dlEPv", "daEPv")));
	if (cb_starts_with(symbol, "_R"))
		return strstr(symbol, "__rust_");
	return cb_prefix_among(symbol, LIST("mi_", "tc_", "TCMalloc")) ||
	       cb_contains_any(symbol,
			       LIST("alloc", "free", "memalign", "mallctl", "dup", "realpath",
				    "canonicalize_file_name", "size_returning"));
}
