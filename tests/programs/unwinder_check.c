/* Linked into a copy of the recorder: holds each stack that it finds against libgcc's, and ends the
 * program if they differ. */
#include <unwind.h>

#include "recorder/modules.h"
#include "recorder/thread.h"

struct check {
	const struct cb_thread_tree *tree;
	const struct cb_record *next; /* the frame that should come */
	bool differs;
};

static _Unwind_Reason_Code check_frame(struct _Unwind_Context *context, void *argument)
{
	struct check *check = argument;
	int interrupted;
	uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
	const struct cb_loaded *module = cb_modules_find(address);
	/* The recorder leaves out some frames beneath a signal, on purpose. */
	struct cb_unwind_rules rules;
	if (interrupted || (module && cb_machine_signal_rules(module, address - 1, &rules)))
		return _URC_NORMAL_STOP;
	if (!address || cb_key_kind(check->next->key) == CB_KEY_TASK) {
		check->differs = address || cb_key_kind(check->next->key) != CB_KEY_TASK;
		return _URC_NORMAL_STOP;
	}
	if (module && module->is_recorder)
		return _URC_NO_REASON;
	uint64_t key = cb_loaded_key(module, CB_KEY_RETURN, address);
	if ((check->differs = cb_key_number(key) != cb_key_number(check->next->key)))
		return _URC_NORMAL_STOP;
	check->next = cb_record_at(check->tree, check->next->parent);
	return _URC_NO_REASON;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names, for --wrap */
__typeof__(cb_stack_find) __real_cb_stack_find, __wrap_cb_stack_find;

struct cb_record *__wrap_cb_stack_find(struct cb_thread *thread, const struct cb_call *call,
				       const struct cb_call **outer)
{
	struct cb_record *found = __real_cb_stack_find(thread, call, outer);
	struct check check = { &thread->tree,
			       .next = found ? cb_record_at(&thread->tree, found->parent) : NULL };
	if (found && !*outer)
		_Unwind_Backtrace(check_frame, &check);
	if (check.differs)
		__builtin_trap();
	return found;
}
/* NOLINTEND(bugprone-reserved-identifier) */
