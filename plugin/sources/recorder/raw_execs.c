#include "sources/recorder/raw_execs.h"

#include "binary/go_functions.h"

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
		if (!segment->executable)
			continue;
		struct cb_code code = cb_binary_code(
			binary, (struct cb_range){ segment->address, segment->file_size });
		while (binary->arch->next_exec(binary, &code, &range))
			CB_TRY(add(targets, names, &system_call, range));
	}
	return NULL;
}
