/* MiniDebugInfo: .gnu_debugdata holds an xz-compressed ELF file, whose .symtab has the functions
 * that .dynsym lacks. Fedora ships it in every stripped file. */
#ifndef CALLBLAME_BINARY_MINI_DEBUG_H
#define CALLBLAME_BINARY_MINI_DEBUG_H

#include "callblame/binary.h"

/* Sets binary->mini_debug.elf, unless the section is missing or damaged. */
struct cb_error *cb_binary_load_mini_debug(struct cb_binary *binary);

#endif
