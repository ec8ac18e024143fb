/* Reading ELF files: builds of a known program, and the C library beside libdw's reading of it. */
#include "tests/unit/samples.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <gnu/libc-version.h>

#include "binary/functions.h"
#include "binary/symbols.h"
#include "callblame/binary_cache.h"
#include "callblame/instruction.h"

TEST(headers_tell_the_builds_apart)
{
	for (size_t i = 0; i < CB_COUNT(sample_builds); i++) {
		const char *build = sample_builds[i];
		bool is_static = !strcmp(build, "static");
		CB_SCOPED(cb_binary, binary);
		assert_null(cb_binary_open(&binary, sample_path(build, "")));
		assert_true(binary.arch && !binary.stripped);
		assert_int_equal(binary.fixed, is_static || !strcmp(build, "fixed"));
		assert_int_equal(!binary.interpreter, is_static);
		assert_string_equal(binary.build_id, SAMPLE_BUILD_ID);
		assert_int_equal(binary.functions.count, 0);
	}
}

TEST(aliases_are_adjacent_and_the_public_one_is_first)
{
	CB_SCOPED(cb_binary, binary);
	open_whole(&binary, sample_path("pie", ""));
	const struct cb_symbol *local = symbol_named(&binary, "local");
	const struct cb_symbol *alias =
		cb_binary_symbol_at(&binary, local->address + local->size - 1);
	assert_string_equal(alias->name, "public_name");
	assert_int_equal(alias->binding, CB_BIND_WEAK);
	alias = cb_binary_next_alias(&binary, alias);
	assert_string_equal(alias->name, "__internal");
	assert_ptr_equal(cb_binary_next_alias(&binary, alias), local);
	assert_null(cb_binary_next_alias(&binary, local));
	assert_null(cb_binary_symbol_at(&binary, binary.got.start));
}

TEST(a_function_with_no_code_does_not_name_the_next)
{
	CB_SCOPED(cb_binary, binary);
	open_whole(&binary, sample_path("pie", ""));
	const struct cb_symbol *wanted = symbol_named(&binary, "after_none"), *symbol;
	struct cb_range range;
	assert_int_equal(symbol_named(&binary, "none")->address, wanted->address);
	assert_true(cb_binary_function_at(&binary, wanted->address, &range, &symbol));
	assert_ptr_equal(symbol, wanted);
}

TEST(addresses_and_offsets_convert_both_ways)
{
	CB_SCOPED(cb_binary, binary);
	open_whole(&binary, sample_path("fixed", ""));
	uint64_t start = symbol_named(&binary, "main")->address, offset, address;
	size_t available;
	assert_true(cb_binary_offset_of(&binary, start, &offset));
	assert_int_equal(offset, start - 0x400000);
	assert_true(cb_binary_address_of(&binary, offset, &address));
	assert_int_equal(address, start);
	assert_ptr_equal(cb_binary_bytes(&binary, start, &available), binary.image + offset);
	assert_null(cb_binary_bytes(&binary, offset, &available));
	assert_false(cb_binary_address_of(&binary, binary.size - 1, &address));
}

TEST(a_stripped_file_still_gives_the_bounds_of_its_functions)
{
	for (size_t i = 0; i < CB_COUNT(sample_builds); i++) {
		CB_SCOPED(cb_binary, named);
		CB_SCOPED(cb_binary, stripped);
		open_whole(&named, sample_path(sample_builds[i], ""));
		open_whole(&stripped, sample_path(sample_builds[i], ".stripped"));
		assert_true(stripped.stripped);
		const struct cb_symbol *wanted = symbol_named(&named, "by_wrapper"), *symbol;
		struct cb_range range;
		assert_true(cb_binary_function_at(&stripped, wanted->address + 5, &range, &symbol));
		assert_null(symbol);
		assert_int_equal(range.start, wanted->address);
		assert_int_equal(range.size, wanted->size);
	}
}

TEST(what_is_no_elf_file_is_refused)
{
	CB_SCOPED(cb_binary_cache, cache);
	CB_AUTO_CLOSE FILE *file = tmpfile();
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	assert_true(fputs("#!/bin/sh\n", file) > 0 && !fflush(file));
	const char *const paths[] = { path, "/absent" };
	const int codes[] = { ENOEXEC, ENOENT };
	for (size_t i = 0; i < CB_COUNT(paths); i++) {
		struct cb_binary *binary;
		struct cb_error *err = cb_binary_cache_open(&cache, paths[i], &binary);
		assert_non_null(err);
		assert_int_equal(err->os_code, codes[i]);
		assert_non_null(strstr(err->message, paths[i]));
		cb_error_free(err);
	}
}

TEST(a_file_is_opened_once_by_whatever_path)
{
	CB_SCOPED(cb_binary_cache, cache);
	struct cb_binary *first, *again, *other;
	assert_null(cb_binary_cache_open(&cache, sample_path("pie", ""), &first));
	assert_null(cb_binary_cache_open(&cache, sample_path("../samples/pie", ""), &again));
	assert_null(cb_binary_cache_open(&cache, sample_path("ibt", ""), &other));
	assert_ptr_equal(first, again);
	assert_ptr_not_equal(first, other);
}

static void open_libc(struct cb_binary *binary)
{
	Dl_info info;
	assert_true(dladdr((void *)gnu_get_libc_version, &info));
	open_whole(binary, info.dli_fname);
}

TEST(libc_has_public_names_and_ifuncs)
{
	CB_SCOPED(cb_binary, libc);
	open_libc(&libc);
	const char *const pairs[][2] = { { "__libc_malloc", "malloc" },
					 { "__strdup", "strdup" },
					 { "cfree", "free" } };
	for (size_t i = 0; i < CB_COUNT(pairs); i++) {
		uint64_t address = symbol_named(&libc, pairs[i][0])->address;
		assert_string_equal(cb_binary_symbol_at(&libc, address)->name, pairs[i][1]);
	}
	assert_true(symbol_named(&libc, "strlen")->indirect);
	assert_false(symbol_named(&libc, "malloc")->indirect);
}

TEST(exports_are_where_the_loader_finds_them)
{
	CB_SCOPED(cb_binary, libc);
	open_libc(&libc);
	void *handle = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	const char *const names[] = { "malloc", "strdup", "posix_memalign", "getenv", "qsort_r" };
	for (size_t i = 0; i < CB_COUNT(names); i++) {
		Dl_info info;
		const char *address = dlsym(handle, names[i]);
		assert_true(dladdr(address, &info));
		assert_int_equal(cb_binary_export(&libc, names[i]),
				 address - (const char *)info.dli_fbase);
	}
	dlclose(handle);
	assert_int_equal(cb_binary_export(&libc, "no_such_function"), 0);
	assert_int_equal(cb_binary_export(&libc, "environ"), 0);
}

/* Returns whether the rules were of the usual kind, and so could be compared. */
static bool compare_rules(const struct cb_binary *binary, Dwarf_CFI *cfi, uint64_t address)
{
	struct cb_unwind_rules rules;
	CB_AUTO_FREE Dwarf_Frame *frame = NULL;
	bool found = !dwarf_cfi_addrframe(cfi, address, &frame);
	assert_int_equal(cb_unwind_rules_at(&binary->unwind, address, &rules), found);
	Dwarf_Op room[3], *ops;
	size_t count;
	if (!found || dwarf_frame_cfa(frame, &ops, &count) || count != 1 ||
	    ops->atom != DW_OP_bregx)
		return false;
	const struct cb_unwind_abi *abi = binary->arch->unwind;
	assert_int_equal(rules.cfa.base, abi->registers[ops->number]);
	assert_int_equal(rules.cfa.offset, ops->number2);
	int return_register = dwarf_frame_info(frame, NULL, NULL, NULL);
	for (int reg = 0; reg < (int)CB_COUNT(abi->registers); reg++) {
		unsigned ours = reg == return_register ? CB_REG_IP : abi->registers[reg];
		if (ours >= CB_REGISTERS)
			continue;
		const struct cb_unwind_rule *rule = &rules.registers[ours];
		assert_int_equal(dwarf_frame_register(frame, reg, room, &ops, &count), 0);
		bool saved = count == 2 && ops->atom == DW_OP_call_frame_cfa &&
			     ops[1].atom == DW_OP_plus_uconst;
		assert_int_equal(rule->base == CB_REG_CFA && rule->load && rule->offset, saved);
		if (saved)
			assert_int_equal(rule->offset, ops[1].number);
	}
	return true;
}

TEST(unwind_rules_agree_with_libdw_at_each_instruction_of_libc)
{
	CB_SCOPED(cb_binary, libc);
	open_libc(&libc);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(libc.elf);
	size_t compared = 0;
	CB_EACH (function, &libc.functions) {
		if (cb_binary_next_alias(&libc, function))
			continue;
		struct cb_code code = cb_binary_code(
			&libc, (struct cb_range){ function->address, function->size });
		for (struct cb_instruction instruction; code.size;
		     cb_code_next(&code, &instruction)) {
			assert_true(code.arch->decode(code, &instruction));
			compared += compare_rules(&libc, cfi, code.address);
		}
	}
	dwarf_cfi_end(cfi);
	assert_true(compared > 50000);
}
