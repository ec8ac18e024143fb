/* Opens the DWARF sections of a file. */
#ifndef CALLBLAME_BINARY_DWARF_FILE_H
#define CALLBLAME_BINARY_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "binary/zstd_sections.h"
#include "callblame/binary.h"

/* Zero is closed. */
struct cb_dwarf_file {
	Dwarf *dwarf; /* NULL if there is none */
	Elf *elf;
	Dwarf *shared; /* what dwz moved to another file, if libdw did not find that itself */
	Elf *shared_elf;
	struct cb_zstd_sections inflated;
	const char *unreadable; /* why, if there is debug information that libdw refuses */
	bool compressed;	/* so each opening inflates it again */
	bool broken;		/* libdw ran out of memory */
};

struct cb_error *cb_dwarf_file_open(struct cb_dwarf_file *file, const struct cb_binary *binary);
void cb_dwarf_file_deinit(struct cb_dwarf_file *file);

struct cb_dwarf;
typedef struct cb_error *cb_dwarf_work(struct cb_dwarf *dwarf, const void *query);

/* For lack of memory libdw either exits, or answers as if there were nothing to find. All that
 * reads DWARF runs within this, which makes both an error. */
struct cb_error *cb_dwarf_guard(cb_dwarf_work *work, struct cb_dwarf *dwarf, const void *query);

/* Puts a file that libdw opened by itself under that guard too. */
void cb_dwarf_protect(Dwarf *dwarf);

#endif
