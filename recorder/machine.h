/* What the recorder needs of the processor. Each has a folder, with the handler and these parts.
 * Its machine.h defines the handler's frame, the layout of a stub, and:
 *
 * CB_REACH		how far a patch's jump goes
 * CB_LINKS		as in cb_unwind_abi; CB_UNWIND_ABI is that
 * CB_CONTEXT_IP	the field of an mcontext_t
 * CB_POINTER_MASK	a user address; programs keep tags above it, as NaN boxing does
 * CB_ABOVE_DESCRIPTOR	how far beneath its stack's end glibc's struct pthread may lie
 * CB_TID_OFFSET	in that; and CB_DTV_WORD, from the thread pointer
 * cb_thread_pointer()	glibc puts a thread's control block at the top of its stack
 * cb_code_address()	a saved return address without its signature
 * cb_raw_syscall()	the result, or minus an errno */
#ifndef CALLBLAME_RECORDER_MACHINE_H
#define CALLBLAME_RECORDER_MACHINE_H

#ifndef __ASSEMBLER__
#include <signal.h>

#include "binary/unwind_rules.h"
#endif

#if defined(__x86_64__)
#include "recorder/x86_64/machine.h"
#elif defined(__aarch64__)
#include "recorder/arm64/machine.h"
#endif

#ifndef __ASSEMBLER__
struct cb_call;
struct cb_loaded;
struct cb_site;

/* Sets the preserved registers, but for BP, as they were at the call. */
void cb_machine_preserved(const struct cb_call *call, uint64_t *values);

/* Makes a signal's handler return to `ip`, with this SP and these preserved registers. `frame` is
 * the SP that the handler returns with. */
void cb_machine_resume(uintptr_t frame, const uint64_t *values, uintptr_t ip);

/* The rules for the code that ends a signal's handler, where the module's tables lack them. */
bool cb_machine_signal_rules(const struct cb_loaded *module, uintptr_t address,
			     struct cb_unwind_rules *ret);

/* Whether the kernel has put a signal's frame at an address, and if so the rules that leave it from
 * that SP. It reads up to CB_SIGNAL_FRAME_HEAD bytes from there, and the word before. */
#define CB_SIGNAL_FRAME_HEAD 1024
bool cb_machine_signal_frame(uintptr_t frame, struct cb_unwind_rules *ret);

/* Gives a shape to a site in no file, if it is in a trampoline of Python's -X perf. Those have no
 * tables, and return right after their call. */
void cb_machine_describe_jitted(struct cb_site *site);

/* Adds to the distance in the 4 bytes of a CB_FIX_DISTANCE, or of an edit that leads to code. */
void cb_machine_add_distance(uint8_t *field, uint64_t amount);

/* Comes after code is written, and before it runs. */
void cb_machine_flush(void *code, size_t size);

/* What the loader adds to PROT_EXEC for the module's code, where the processor has that. */
int cb_machine_code_protection(const struct cb_loaded *module);
#endif

#endif
