#include "binary/provenance.h"

#include <fnmatch.h>
#include <gelf.h>

#include "binary/symbols.h"

static const struct cb_symbol *find_symbol(const struct cb_binary *binary, const char *name)
{
	CB_EACH_NAMED (symbol, binary)
		if (!strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

static uint64_t end_of_section(const struct cb_binary *binary, uint64_t address)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr + header.sh_size;
	return address;
}

/* musl's archive is sorted by source folder, so aio, complex, conf, crypt, ctype and dirent come
 * before its start-up code in env. These are their functions, as an fnmatch() pattern. */
static const char early_in_musl[] =
	"@(__*|aio_*|lio_listio*|c@(abs|arg|exp|imag|log|onj|pow|proj|real|sqrt)?([fl])|"
	"c?(a)@(cos|sin|tan)?(h)?([fl])|confstr|?(f)pathconf|sysconf|get_@(nprocs*|*phys_pages)|"
	"?(en)crypt?(_r)|setkey|@(is|to)?(w)@(alnum|alpha|ascii|blank|cntrl|ctrans|ctype|?(x)digit|"
	"graph|lower|print|punct|space|upper)?(_l)|wc?(s)width|wct@(rans|ype)?(_l)|dirfd|"
	"@(@(alpha|version)sort|@(close|?(fd)open|read|rewind|scan|seek|tell)dir)?(64)?(_r))";

static uint64_t start_of_musl(const struct cb_binary *binary, const struct cb_symbol *symbol)
{
	uint64_t start = symbol->address;
	while (symbol-- > binary->functions.items) {
		/* The compiler's start-up code, before the program's, has reserved names too. */
		if (symbol->binding == CB_BIND_LOCAL)
			continue;
		if (!fnmatch(early_in_musl, symbol->name, FNM_EXTMATCH))
			start = symbol->address;
		else if (symbol->address != start)
			break;
	}
	return start;
}

/* A linker lays code out in the order of its command line, on which libc comes last. */
struct cb_range cb_binary_static_libc(const struct cb_binary *binary)
{
	GElf_Shdr header;
	bool dynamic = binary->interpreter || cb_binary_section(binary, SHT_GNU_verneed, &header);
	const struct cb_symbol *first = dynamic ? NULL : find_symbol(binary, "__libc_start_main");
	const struct cb_symbol *entry = first ? find_symbol(binary, "main") : NULL;
	if (!entry || entry->address > first->address)
		return (struct cb_range){ 0 };
	const struct cb_symbol *helper = find_symbol(binary, "__libc_start_call_main");
	first = helper && helper->address > entry->address && helper < first ? helper : first;
	bool glibc = find_symbol(binary, "__libc_setup_tls");
	uint64_t start = glibc ? first->address : start_of_musl(binary, first);
	return (struct cb_range){ start, end_of_section(binary, first->address) - start };
}

bool cb_binary_has_family(const struct cb_binary *binary, const struct cb_symbol *near,
			  const struct cb_allocator_family *family)
{
	/* A library's functions lie together, so the search goes outwards. */
	const struct cb_symbol *symbols = binary->functions.items;
	size_t middle = (size_t)(near - symbols), count = binary->functions.count;
	for (size_t far = 0; far <= middle || middle + far < count; far++)
		if ((far <= middle && cb_contains_any(symbols[middle - far].name, family->marks)) ||
		    (middle + far < count &&
		     cb_contains_any(symbols[middle + far].name, family->marks)))
			return true;
	return false;
}

bool cb_only_named_as_allocator(const struct cb_binary *binary, uint64_t address,
				const struct cb_name *name)
{
	if (!name->family || name->scoped || name->stage == CB_STAGE_STUB)
		return false;
	const struct cb_symbol *symbol = cb_binary_symbol_at(binary, address);
	if (symbol && name->family->marks)
		return !cb_binary_has_family(binary, symbol, name->family);
	if (!symbol || !name->allocator || name->family != &cb_standard_allocators ||
	    (name->allocator->usual && symbol->binding != CB_BIND_LOCAL))
		return false;
	const struct cb_symbol *first = find_symbol(binary, "malloc");
	return !cb_range_holds(binary->libc, address) &&
	       (!first || cb_range_holds(binary->libc, first->address) ||
		!find_symbol(binary, "free"));
}

bool cb_binary_proves_allocator(const struct cb_binary *binary, uint64_t address)
{
	CB_EACH (proven, &binary->heap.proven)
		if (*proven == address)
			return true;
	return false;
}

struct cb_error *cb_find_twin(const struct cb_binary *binary, struct cb_names *names,
			      const struct cb_symbol *symbol, const struct cb_name **ret)
{
	const struct cb_name *own;
	CB_TRY(cb_names_get(names, symbol->name, strlen(symbol->name), &own));
	for (const struct cb_symbol *alias = cb_binary_symbol_at(binary, symbol->address); alias;
	     alias = cb_binary_next_alias(binary, alias)) {
		CB_TRY(cb_names_get(names, alias->name, strlen(alias->name), ret));
		/* In C, a weak name or one with underscores before it is another on purpose. */
		bool meant = !(*ret)->scoped && (alias->binding != symbol->binding ||
						 *alias->name == '_' || *symbol->name == '_');
		if ((*ret)->form[CB_FORM_SIMPLE] != own->form[CB_FORM_SIMPLE] && !meant)
			return NULL;
	}
	*ret = NULL;
	return NULL;
}
