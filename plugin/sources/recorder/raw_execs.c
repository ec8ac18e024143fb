#include "sources/recorder/raw_execs.h"

#include <sys/mman.h>

#include "binary/functions.h"
#include "binary/go_functions.h"
#include "binary/symbols.h"

#define UNRECORDED "was not recorded: the exec bypassed libc"
/* Bytes. Less code is searched in about the time that a thread takes to start. */
#define LEAST_FOR_THREAD (1 << 20)

struct raw_function {
	struct cb_symbol symbol;
	enum cb_service service;
};

/* Go also waits and exits without libc. The first runs in the parent, before the vfork. */
static const struct raw_function go_functions[] = {
	{ { .name = "syscall.forkAndExecInChild" }, CB_SERVICE_RAW_EXEC },
	{ { .name = "syscall.Exec" }, CB_SERVICE_RAW_EXEC },
	{ { .name = "runtime.exit" }, CB_SERVICE_RAW_EXIT },
};

static const struct raw_function system_call = { { .name = "execve" }, CB_SERVICE_RAW_EXEC };

static struct cb_error *add(struct cb_targets *targets, struct cb_names *names,
			    const struct raw_function *function, struct cb_range range)
{
	const struct cb_symbol *symbol = &function->symbol;
	struct cb_target target = { range, symbol, .hook.service = function->service };
	CB_TRY(cb_names_get(names, symbol->name, strlen(symbol->name), &target.name));
	return CB_PUSH(targets, target);
}

static void find_addresses(void *context)
{
	struct cb_call_search *search = context;
	const struct cb_arch *arch = search->binary->arch;
	const uintptr_t page = (uintptr_t)getpagesize();
	CB_EACH (code, &search->codes) {
		for (size_t at = 0;
		     !search->err &&
		     arch->next_system_call(*code, search->kind == CB_SYSTEM_EXEC, &at);
		     at++)
			search->err = CB_PUSH(&search->addresses, code->address + at);
		/* Such an image is a mapped file, and few of these pages will be read again. */
		if (code->size >= LEAST_FOR_THREAD && search->binary->cache)
			madvise((void *)(code->bytes + -(uintptr_t)code->bytes % page),
				(code->size - page) / page * page, MADV_DONTNEED);
	}
}

struct cb_error *cb_call_search_start(struct cb_call_search *search, const struct cb_binary *binary,
				      enum cb_system_call kind)
{
	size_t size = 0;
	search->binary = binary;
	search->kind = kind;
	CB_EACH (segment, &binary->segments) {
		struct cb_code code = cb_binary_segment_code(binary, segment);
		size += code.size;
		if (binary->arch && code.size)
			CB_TRY(CB_PUSH(&search->codes, code));
	}
	if (size < LEAST_FOR_THREAD ||
	    !cb_side_thread_start(&search->thread, find_addresses, search))
		find_addresses(search);
	return NULL;
}

static struct cb_error *finish(struct cb_call_search *search)
{
	cb_side_thread_join(&search->thread);
	struct cb_error *err = search->err;
	search->err = NULL;
	return err;
}

void cb_call_search_deinit(struct cb_call_search *search)
{
	cb_error_free(finish(search));
	free(search->codes.items);
	free(search->addresses.items);
}

static bool is_wanted(const struct cb_call_search *search, uint64_t address, struct cb_range *load)
{
	const struct cb_binary *binary = search->binary;
	const struct cb_symbol *symbol;
	struct cb_range function;
	struct cb_code code = { 0 };
	if (cb_binary_function_at(binary, address, &function, &symbol))
		code = cb_binary_code(binary, function);
	size_t at = address - code.address;
	return search->kind == (at < code.size ? binary->arch->classify_system_call(code, at, load)
					       : CB_SYSTEM_UNKNOWN);
}

struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     struct cb_call_search *search)
{
	struct cb_range range;
	/* An empty range cannot be patched, which is reported as a loss. */
	for (size_t i = 0; i < CB_COUNT(go_functions) && cb_binary_is_go(search->binary); i++)
		if (cb_go_function(search->binary, go_functions[i].symbol.name, &range))
			CB_TRY(add(targets, names, &go_functions[i], range));
	CB_TRY(finish(search));
	CB_EACH (address, &search->addresses)
		if (is_wanted(search, *address, &range))
			CB_TRY(add(targets, names, &system_call, range));
	return NULL;
}

/* Sets *ret to whether a file of the run has such a system call. The runtime's calls are known. */
static struct cb_error *find_call(const struct cb_recorded_files *files, enum cb_system_call kind,
				  bool *ret)
{
	*ret = false;
	for (size_t i = 1; !*ret && i < files->by_number.count; i++) {
		const struct cb_module *module = files->by_number.items[i]->module;
		struct cb_binary *binary = module->binary;
		if (!binary || module->runtime || cb_same_file(module->path, files->recorder))
			continue;
		CB_SCOPED(cb_call_search, search);
		cb_binary_touch(binary);
		CB_TRY(cb_call_search_start(&search, binary, kind));
		CB_TRY(cb_binary_load_symbols(binary));
		CB_TRY(cb_binary_load_unwind(binary));
		CB_TRY(finish(&search));
		CB_EACH (address, &search.addresses)
			*ret = *ret || is_wanted(&search, *address, &(struct cb_range){ 0 });
	}
	return NULL;
}

static const char *program_name(const struct cb_recorded_files *files, uint32_t number)
{
	const struct cb_module *module =
		files->by_number.items[number < files->by_number.count ? number : 0]->module;
	return module ? cb_basename(module->path) : "a process";
}

static struct cb_error *warn(const struct cb_recorded_files *files, uint32_t starter,
			     const char *other_cause)
{
	return cb_profile_note(files->profile, CB_LOSS,
			       "a program that %s started " UNRECORDED
			       ", as Go's does, and it did not inherit the environment, is "
			       "statically linked, or failed to start%s",
			       program_name(files, starter), other_cause);
}

/* An exit that was not announced is harmless if some code can make one, and none can make an exec
 * with no hook. */
static struct cb_error *note_unannounced(const struct cb_recorded_files *files, uint32_t reaper)
{
	bool exits, may_execute = false;
	CB_TRY(find_call(files, CB_SYSTEM_EXIT, &exits));
	if (exits)
		CB_TRY(find_call(files, CB_SYSTEM_UNKNOWN, &may_execute));
	return exits && !may_execute
		       ? NULL
		       : warn(files, reaper, "; or else a process exited without libc");
}

struct cb_error *cb_raw_execs_note(const struct cb_recorded_files *files,
				   const struct cb_shared *header, bool explained)
{
	const struct cb_reaping *reaping = &header->reaping;
	if (header->raw_execs > 0)
		return warn(files, header->raw_exec_file, "");
	if (explained)
		return NULL;
	if (*reaping->stray)
		return cb_profile_note(
			files->profile, CB_LOSS,
			"%.*s " UNRECORDED
			", and it did not inherit the environment, or is statically linked",
			(int)sizeof(reaping->stray), reaping->stray);
	return reaping->unannounced ? note_unannounced(files, reaping->reaper) : NULL;
}
