/* What a scan needs of the processor, and of glibc's layout on it. */
#ifndef CALLBLAME_RECORDER_LOST_MACHINE_H
#define CALLBLAME_RECORDER_LOST_MACHINE_H

#include "callblame/scan.h"
#include "recorder/machine.h"
#include "recorder/shared.h"

/* The smallest page. */
#define CB_PAGE 4096

/* Between these, cb_probe() survives SIGSEGV and SIGBUS. No other thread may run meanwhile. The
 * first returns 0 or minus an errno. */
long cb_probes_begin(void);
void cb_probes_end(void);

/* Whether the page at an address can be read. It costs one load if so. */
bool cb_probe(uintptr_t address);

/* Where glibc's struct pthread is, for a thread pointer. Empty if none is there. */
struct cb_addresses cb_machine_descriptor(uintptr_t tp);

/* glibc's PTR_MANGLE, as in a jmp_buf, is an exclusive or with a guard, and then a rotation to the
 * left by so many bits. */
extern const unsigned cb_machine_mangling_rotation;

/* The lowest address of the stack that pthread_create gave a thread, or 0. */
uintptr_t cb_stack_bottom(uintptr_t tp);

/* If a stack that glibc made ends at `end`, returns its thread pointer, and sets *kept to the part
 * that still matters once that thread has ended. Otherwise returns 0. */
uintptr_t cb_stack_owner(uintptr_t end, struct cb_addresses *kept);

#endif
