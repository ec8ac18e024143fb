/* A block that libc allocates is libc's own, unless it comes from one of the few functions that
 * hand ownership to their caller. The C++ library is the opposite: its containers hold the
 * program's memory, and only a few functions keep what they allocate. */
#include "passes/runtime_blocks.h"

#include "binary/constants.h"
#include "binary/symbols.h"
#include "callblame/libc.h"

/* clang-format off */
/* The exports of libc whose caller must release the result, and the exports that those call. Each
 * is a prefix of a name, without its leading underscores. */
static const char *const handing_over[] = {
	/* Strings and arrays. */
	"strdup", "strndup", "wcsdup", "asprintf", "vasprintf", "getline", "getdelim", "realpath",
	"canonicalize_file_name", "getcwd", "get_current_dir_name", "tempnam", "backtrace_symbols",
	"argz_", "envz_", "obstack_", "scandir", "glob", "wordexp", "sched_cpualloc",
	/* Streams and folders. Closing a stream in memory yields its text. */
	"fopen", "fdopen", "popen", "tmpfile", "fmemopen", "open_memstream", "open_wmemstream",
	"setmntent", "fclose", "opendir", "fdopendir", "fts", "catopen",
	/* Other handles. */
	"regcomp", "regexec", "re_compile", "re_search", "re_match", "iconv_open", "gconv_open",
	"newlocale", "duplocale", "tsearch", "hcreate", "sem_open", "timer_create",
	"posix_spawn_file_actions_add", "pthread_attr_set", "pthread_getattr_", "getaddrinfo",
	"getifaddrs", "if_nameindex", "xdr", "clnt", "svc", "auth",
	/* Growing buffers. */
	"libc_scratch_buffer_", "libc_dynarray_", NULL,
};

/* Whatever is allocated beneath these belongs to the C++ library. A locale's facets are shared among
 * its copies, and the global locale and those of the standard streams are never freed. */
static const char *const keeping[] = {
	"std::ios_base::Init", "std::ios_base::sync_with_stdio", "std::locale::locale",
	"std::locale::_Impl", "std::locale::global", "std::locale::classic",
	"std::__1::locale::locale", "std::__1::locale::global", "std::__use_cache",
	"std::__numpunct_cache", "std::__moneypunct_cache", "__cxa_get_globals",
	"__cxa_thread_atexit", "__emutls_", "__gnu_cxx::__pool", "_Unwind_",
	/* Rust's. */
	"std::rt::init", "std::sys::pal::unix::stack_overflow::", "std::io::stdio::std", NULL,
};
/* clang-format on */

/* These allocate a locale's caches directly. What their callees allocate is the program's output.
 */
static const char *const formatters[] = {
	"std::num_put::", "std::num_get::", "std::money_put::", "std::money_get::", NULL,
};

/* In a static, stripped program those functions have no names, but they refer to these strings. */
enum { LOCALE, LLVM_LOCALE, NUMBERS, MONEY, FILE_BUFFER, WIDE_BUFFER, SEARCHED };
static const char *const constants[SEARCHED + 1] = {
	[LOCALE] = "locale::locale null not valid",
	[LLVM_LOCALE] = "locale constructed with null",
	[NUMBERS] = "St16__numpunct_cacheI",
	[MONEY] = "St18__moneypunct_cacheI",
	[FILE_BUFFER] = "N9__gnu_cxx13stdio_filebufI",
	[WIDE_BUFFER] = "St15basic_streambufIw",
};

struct stack {
	struct cb_runtime_blocks *blocks;
	const struct cb_tree *tree;
};

/* NULL for all that is no function, such as a gap or the root. */
static const struct cb_frame_info *function_at(struct stack stack, cb_node node)
{
	if (node == CB_ROOT)
		return NULL;
	const struct cb_frame_info *info = cb_profile_info(stack.blocks->code->symboliser->profile,
							   stack.tree->links[node].frame);
	return info->kind == CB_FRAME_FUNCTION ? info : NULL;
}

static cb_node above(struct stack stack, cb_node node)
{
	return stack.tree->links[node].parent;
}

static const char *name_at(struct stack stack, cb_node node)
{
	return function_at(stack, node)->function.name->form[CB_FORM_SIMPLE];
}

static bool in_libc(struct stack stack, cb_node node)
{
	const struct cb_frame_info *info = function_at(stack, node);
	return info && cb_frame_in_libc(info);
}

enum ownership { INTERNAL, HANDS_OVER, KEEPS };

/* Only exports count, so the answer is the same with and without libc's debug file. */
static enum ownership ownership_at(const struct cb_dso *dso, uint64_t start)
{
	if (dso->module->loader)
		return KEEPS;
	enum ownership ownership = INTERNAL;
	for (const struct cb_symbol *symbol = cb_binary_symbol_at(dso->binary, start); symbol;
	     symbol = cb_binary_next_alias(dso->binary, symbol)) {
		const char *name = symbol->name + strspn(symbol->name, "_");
		if (symbol->binding == CB_BIND_LOCAL)
			continue;
		/* scanf's %m allocates. */
		if (cb_prefix_among(name, handing_over) || strstr(name, "scanf"))
			return HANDS_OVER;
		ownership = KEEPS;
	}
	return ownership;
}

static struct cb_error *add_tail_callees(struct cb_runtime_blocks *blocks,
					 const struct cb_procedure *export)
{
	CB_AUTO_FREE struct cb_branch *queue = NULL;
	size_t count = 0, capacity = 0;
	for (const struct cb_procedure *from = export; from;
	     from = count ? queue[--count].to : NULL) {
		struct cb_branches branches;
		CB_TRY(cb_code_branches(blocks->code, from, &branches));
		CB_EACH (branch, &branches) {
			const uint64_t key[] = { branch->to->dso->id, branch->to->start };
			size_t known = blocks->tail_callees.count;
			uint32_t id;
			if (branch->call || branch->to->dso != export->dso ||
			    ownership_at(export->dso, branch->to->start) != INTERNAL)
				continue;
			CB_TRY(cb_map_add(&blocks->tail_callees, key, sizeof(key), &id));
			CB_TRY(cb_grow(&queue, &capacity, count + 1, sizeof(*queue)));
			if (id == known)
				queue[count++] = *branch;
		}
	}
	return NULL;
}

/* Whether an export that hands over ownership tail-calls a function, as fopen does, and so is
 * missing from its stack. */
static struct cb_error *is_tail_callee(struct cb_runtime_blocks *blocks, struct cb_dso *dso,
				       uint64_t start, bool *ret)
{
	size_t known = blocks->searched.count;
	uint32_t id;
	CB_TRY(cb_map_add(&blocks->searched, &dso->id, sizeof(dso->id), &id));
	for (size_t i = 0; id == known && i < dso->binary->functions.count; i++) {
		const struct cb_symbol *symbol = &dso->binary->functions.items[i];
		struct cb_procedure *export = NULL;
		if ((!i || symbol[-1].address != symbol->address) &&
		    ownership_at(dso, symbol->address) == HANDS_OVER)
			CB_TRY(cb_symbolise_target(blocks->code->symboliser, dso, symbol->address,
						   &export));
		if (export)
			CB_TRY(add_tail_callees(blocks, export));
	}
	const uint64_t key[] = { dso->id, start };
	*ret = cb_map_find(&blocks->tail_callees, key, sizeof(key), &id);
	return NULL;
}

/* Some of those exports also fill libc's caches, through functions that are not exported. */
static bool fills_cache(const char *entry, size_t depth, const char *allocator)
{
	entry += strspn(entry, "_");
	return (!strcmp(entry, "newlocale") && depth > 1) ||
	       (!strcmp(entry, "gconv_open") && depth > 1) ||
	       (!strcmp(entry, "iconv_open") && depth > 2) ||
	       (!strcmp(entry, "getaddrinfo") && !strcmp(allocator, "realloc"));
}

/* A block is the program's if every export of libc between it and the allocator hands over
 * ownership. */
static struct cb_error *libc_keeps(struct stack stack, cb_node allocator, bool *ret)
{
	cb_node entry = allocator;
	struct cb_dso *dso = NULL;
	enum ownership ownership = INTERNAL;
	size_t depth = 0;
	uint64_t start = 0;
	for (; ownership != KEEPS && in_libc(stack, above(stack, entry)); depth++) {
		entry = above(stack, entry);
		const struct cb_frame_info *info = function_at(stack, entry);
		const struct cb_module *module = info->function.module;
		/* The buffer of open_memstream() grows under any function that writes to it. */
		if (strstr(name_at(stack, entry), "str_overflow") || !module->binary)
			return NULL;
		CB_TRY(cb_symbolise_module(stack.blocks->code->symboliser, module->path,
					   module->build_id, &dso));
		CB_TRY(cb_binary_load_symbols(dso->binary));
		cb_binary_address_of(dso->binary, info->function.start, &start);
		ownership = ownership_at(dso, start);
	}
	if (!depth)
		return NULL;
	bool hands_over = ownership == HANDS_OVER;
	if (ownership == INTERNAL)
		CB_TRY(is_tail_callee(stack.blocks, dso, start, &hands_over));
	*ret = !hands_over || fills_cache(name_at(stack, entry), depth, name_at(stack, allocator));
	return NULL;
}

/* libstdc++'s emergency pool. In a static program it is allocated by one of the program's
 * constructors, which may have no name. */
static bool is_exception_pool(struct stack stack, cb_node allocator, uint64_t bytes)
{
	cb_node constructor = above(stack, allocator);
	return function_at(stack, constructor) &&
	       cb_is_exception_pool(name_at(stack, constructor), bytes) &&
	       in_libc(stack, above(stack, constructor));
}

static bool library_keeps(struct stack stack, cb_node allocator)
{
	bool nearest = true, in_libraries = true;
	const struct cb_frame_info *info;
	for (cb_node node = above(stack, allocator); (info = function_at(stack, node));
	     node = above(stack, node)) {
		/* A function that left by a tail call may be known by its name alone. */
		if (!info->function.module)
			continue;
		if (!cb_frame_is_runtime(info))
			break;
		const char *name = name_at(stack, node);
		in_libraries &= cb_frame_in_runtime_module(info);
		/* A library's own constructor. */
		if (in_libraries && cb_frame_in_loader(info))
			return true;
		if (cb_prefix_among(name, keeping) ||
		    (nearest && cb_prefix_among(name, formatters)))
			return true;
		nearest &= !info->function.name->scoped;
	}
	return false;
}

/* Returns a bit for each of `constants` that a nameless function refers to. Bit SEARCHED says that
 * the answer is cached. */
static uint8_t constants_at(struct stack stack, cb_node node)
{
	uint8_t *found = &stack.blocks->constants.items[stack.tree->links[node].frame];
	if (*found)
		return *found;
	const struct cb_frame_info *info = function_at(stack, node);
	bool nameless = info && info->function.has_start && strstr(name_at(stack, node), "+0x") &&
			!cb_frame_is_runtime(info);
	const struct cb_binary *binary =
		nameless && info->function.module ? info->function.module->binary : NULL;
	uint64_t start, end;
	if (binary && cb_binary_address_of(binary, info->function.start, &start) &&
	    cb_unwind_function(&binary->unwind, start, &start, &end))
		*found = (uint8_t)cb_constants_among(
			binary, (struct cb_range){ start, end - start }, constants);
	return *found |= 1 << SEARCHED;
}

/* A program can make a stdio_filebuf too, but sync_with_stdio also replaces wide buffers. */
static bool nameless_library_keeps(struct stack stack, cb_node node)
{
	for (unsigned callee = 0; node != CB_ROOT; node = above(stack, node)) {
		unsigned found = constants_at(stack, node);
		if (found & (1 << LOCALE | 1 << LLVM_LOCALE | 1 << NUMBERS | 1 << MONEY) ||
		    (found & 1 << WIDE_BUFFER && callee & 1 << FILE_BUFFER))
			return true;
		callee = found;
	}
	return false;
}

struct cb_error *cb_runtime_keeps(struct cb_runtime_blocks *blocks, const struct cb_tree *tree,
				  cb_node node, uint64_t bytes, bool *ret)
{
	struct stack stack = { blocks, tree };
	CB_TRY(CB_RESERVE(&blocks->constants, blocks->code->symboliser->profile->frames.count));
	*ret = library_keeps(stack, node) || is_exception_pool(stack, node, bytes) ||
	       nameless_library_keeps(stack, node);
	return *ret || !function_at(stack, node) ? NULL : libc_keeps(stack, node, ret);
}

void cb_runtime_blocks_deinit(struct cb_runtime_blocks *blocks)
{
	cb_map_deinit(&blocks->searched);
	cb_map_deinit(&blocks->tail_callees);
	free(blocks->constants.items);
}
