#include "sources/recorder/raw_execs.h"

#include "binary/functions.h"
#include "binary/go_functions.h"
#include "binary/symbols.h"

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

static struct cb_code code_of(const struct cb_binary *binary, const struct cb_segment *segment)
{
	return cb_binary_code(binary,
			      (struct cb_range){ segment->address,
						 segment->executable ? segment->file_size : 0 });
}

struct cb_error *cb_raw_execs_choose(struct cb_targets *targets, struct cb_names *names,
				     const struct cb_binary *binary)
{
	struct cb_range range;
	/* An empty range cannot be patched, which is reported as a loss. */
	for (size_t i = 0; i < CB_COUNT(go_functions) && cb_binary_is_go(binary); i++)
		if (cb_go_function(binary, go_functions[i].symbol.name, &range))
			CB_TRY(add(targets, names, &go_functions[i], range));
	/* Libraries are left out, since this would page in all their code. */
	if (!binary->arch || !binary->interpreter)
		return NULL;
	CB_EACH (segment, &binary->segments) {
		struct cb_code code = code_of(binary, segment);
		while (code.size &&
		       binary->arch->next_system_call(binary, &code, CB_SYSTEM_EXEC, &range))
			CB_TRY(add(targets, names, &system_call, range));
	}
	return NULL;
}

/* A sanitizer has an execve instruction, which it runs only to start itself again or to name the
 * frames of an error. */
static bool is_sanitizer(const struct cb_binary *binary)
{
	CB_EACH (symbol, &binary->functions)
		if (!strcmp(symbol->name, "__sanitizer_set_report_path"))
			return true;
	return false;
}

/* Sets *ret to a file that has a system call of these kinds with no hook, or to NULL. `loaders` has
 * a bit for each program whose files to search. The runtime's calls are known. */
static struct cb_error *find_file(const struct cb_recorded_files *files, uint64_t loaders,
				  unsigned kinds, const struct cb_module **ret)
{
	*ret = NULL;
	for (size_t i = 1; !*ret && i < files->by_number.count; i++) {
		const struct cb_recorded_file *file = files->by_number.items[i];
		struct cb_binary *binary = file->module->binary;
		if (!(file->loaders & loaders) || !binary || !binary->arch ||
		    file->module->runtime || cb_same_file(file->module->path, files->recorder))
			continue;
		unsigned wanted = binary->interpreter ? kinds & ~CB_SYSTEM_EXEC : kinds;
		cb_binary_touch(binary);
		CB_TRY(cb_binary_load_symbols(binary));
		CB_TRY(cb_binary_load_unwind(binary));
		CB_EACH (segment, &binary->segments) {
			struct cb_code code = code_of(binary, segment);
			if (wanted && code.size &&
			    binary->arch->next_system_call(binary, &code, wanted,
							   &(struct cb_range){ 0 }) &&
			    !is_sanitizer(binary))
				*ret = file->module;
		}
	}
	return NULL;
}

static const char *program_name(const struct cb_recorded_files *files, uint32_t number)
{
	const struct cb_module *module =
		files->by_number.items[number < files->by_number.count ? number : 0]->module;
	return module ? cb_basename(module->path) : "a process";
}

static struct cb_error *warn(const struct cb_recorded_files *files, const char *starter, int length,
			     const char *other_cause)
{
	return cb_profile_note(
		files->profile, CB_LOSS,
		"a program that %.*s started was not recorded: the exec bypassed libc, as Go's "
		"does, and it did not inherit the environment, is statically linked, or failed "
		"to start%s",
		length, starter, other_cause);
}

/* An exit that was not announced is harmless if some code can make one, and none can make an exec.
 */
static struct cb_error *note_unannounced(const struct cb_recorded_files *files, uint32_t reaper)
{
	const struct cb_module *exits, *executes = NULL;
	CB_TRY(find_file(files, UINT64_MAX, CB_SYSTEM_EXIT, &exits));
	if (exits)
		CB_TRY(find_file(files, UINT64_MAX, CB_SYSTEM_EXEC | CB_SYSTEM_UNKNOWN, &executes));
	if (exits && !executes)
		return NULL;
	return warn(files, program_name(files, reaper), NAME_MAX,
		    "; or else a process exited without libc");
}

/* A child is also left in the count if its exec passed the environment on, and so was recorded.
 * That makes `raw_execs` negative. */
static struct cb_error *note_children(const struct cb_recorded_files *files,
				      const struct cb_shared *header)
{
	uint64_t loaders = 0;
	int64_t left = header->raw_execs;
	for (unsigned slot = 0; slot < CB_PROGRAM_SLOTS; slot++) {
		int32_t count = header->reaping.children[slot];
		loaders |= (uint64_t)(count > 0) << slot;
		left = (int64_t)((uint64_t)left + (uint64_t)MAX(count, 0));
	}
	const struct cb_module *library;
	CB_TRY(find_file(files, left > 0 ? loaders : 0, CB_SYSTEM_EXEC, &library));
	return library ? cb_profile_note(
				 files->profile, CB_LOSS,
				 "a child may have run a program that was not recorded: it was "
				 "not seen to exit, and %s has an exec that bypasses libc",
				 cb_basename(library->path))
		       : NULL;
}

struct cb_error *cb_raw_execs_note(const struct cb_recorded_files *files,
				   const struct cb_shared *header, const char *vanished, bool final)
{
	if (header->raw_execs > 0)
		return warn(files, program_name(files, header->raw_exec_file), NAME_MAX, "");
	if (*vanished)
		return warn(files, vanished, CB_COMMAND_SIZE, "");
	if (header->reaping.unannounced)
		return note_unannounced(files, header->reaping.reaper);
	return final ? note_children(files, header) : NULL;
}
