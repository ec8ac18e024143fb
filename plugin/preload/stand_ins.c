/* uftrace sees a call into a system library only in the PLT, which -fno-plt, Rust and function
 * pointers go around. Such links are led through a stand-in, which looks like a -pg function and
 * jumps to the real one. `run` gives it the real one's name, in a symbol file. */
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "preload/preload.h"

#ifdef __x86_64__

#define TEXT(number) #number
#define NUMBER(macro) TEXT(macro)

HIDDEN void *cb_targets[CB_STAND_IN_COUNT];
extern HIDDEN char cb_stand_ins[CB_STAND_IN_COUNT][CB_STAND_IN_SIZE];

/* clang-format off */
__asm__(".text\n"
	".globl cb_stand_ins, " CB_STAND_INS "\n"
	".hidden cb_stand_ins\n"
	".type " CB_STAND_INS ", @function\n"
	".balign " NUMBER(CB_STAND_IN_SIZE) "\n"
	CB_STAND_INS ":\n"
	"cb_stand_ins:\n"
	".set .Lindex, 0\n"
	".rept " NUMBER(CB_STAND_IN_COUNT) "\n"
	"	endbr64\n"
	"	push %rbp\n"
	"	mov %rsp, %rbp\n"
	"	call mcount@PLT\n"
	"	pop %rbp\n"
	"	jmp *cb_targets + 8 * .Lindex(%rip)\n"
	"	.balign " NUMBER(CB_STAND_IN_SIZE) "\n"
	"	.set .Lindex, .Lindex + 1\n"
	".endr\n"
	".size " CB_STAND_INS ", . - " CB_STAND_INS "\n");
/* clang-format on */

/* The list is read in place, since an allocation here could be counted. */
static size_t find_stand_in(const char *name)
{
	const char *at = getenv(CB_PRELOAD_WATCHED);
	for (size_t i = 0; at && *at && i < CB_STAND_IN_COUNT; i++) {
		size_t length = strcspn(at, ",");
		if (!strncmp(at, name, length) && !name[length])
			return i;
		at += length + (at[length] == ',');
	}
	return CB_STAND_IN_COUNT;
}

static void *file_of(const void *address)
{
	Dl_info info;
	return dladdr(address, &info) ? info.dli_fbase : NULL;
}

/* An address in the program is its own function or its PLT, and uftrace sees both. */
static void *find_target(const char *name)
{
	void *target = dlsym(RTLD_DEFAULT, name);
	/* The program must not find our failure. */
	dlerror();
	return target && file_of(target) != file_of(cb_pointer(getauxval(AT_PHDR))) ? target : NULL;
}

void *cb_choose_stand_in(const struct cb_link *link)
{
	/* A weak import may be missing, and a failed look-up would allocate. */
	if (link->kind == CB_LINK_PLT || !*link->place)
		return NULL;
	size_t i = find_stand_in(link->name);
	if (i == CB_STAND_IN_COUNT)
		return NULL;
	if (!cb_targets[i])
		cb_targets[i] = find_target(link->name);
	if (!cb_targets[i])
		return NULL;
	/* In a file with no PLT at all, uftrace has put in a hook that our filters cannot name. */
	bool hooked = link->kind == CB_LINK_GOT && !file_of(*link->place);
	return hooked || *link->place == cb_targets[i] ? cb_stand_ins[i] : NULL;
}

#endif
