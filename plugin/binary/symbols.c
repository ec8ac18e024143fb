/* An ELF file's symbol tables, and the relocations that fill its GOT. */
#include "binary/symbols.h"

#include <errno.h>
#include <zlib.h>

#include "binary/debug_file.h"
#include "binary/mini_debug.h"
#include "binary/provenance.h"
#include "callblame/runtime.h"
#include "callblame/sort.h"

typedef struct cb_error *section_reader(struct cb_binary *binary, Elf *elf, const GElf_Shdr *header,
					Elf_Data *data);

static struct cb_error *read_sections(struct cb_binary *binary, Elf *elf, GElf_Word type,
				      section_reader *reader)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		errno = 0;
		Elf_Data *data = elf_getdata(section, NULL);
		if (data)
			CB_TRY(reader(binary, elf, &header, data));
		else if (errno == ENOMEM)
			return &cb_no_memory;
	}
	return NULL;
}

static enum cb_binding binding_of(const GElf_Sym *symbol)
{
	switch (GELF_ST_BIND(symbol->st_info)) {
	case STB_LOCAL:
		return CB_BIND_LOCAL;
	case STB_WEAK:
		return CB_BIND_WEAK;
	default:
		return CB_BIND_GLOBAL;
	}
}

static bool is_code(const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	return type == STT_FUNC || type == STT_GNU_IFUNC;
}

static bool is_function(const struct cb_binary *binary, Elf *elf, const GElf_Shdr *table,
			const GElf_Sym *symbol)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	/* mold has a symbol for each PLT entry, such as malloc$plt. */
	if (symbol->st_shndx == SHN_ABS || cb_binary_in_plt(binary, symbol->st_value))
		return false;
	/* Clang gives the pieces of -fbasic-block-sections and -fsplit-machine-functions no type.
	 */
	const char *name = type == STT_NOTYPE && symbol->st_size
				   ? elf_strptr(elf, table->sh_link, symbol->st_name)
				   : NULL;
	return is_code(symbol) ||
	       (name && (strstr(name, ".__part.") || cb_ends_with(name, ".cold") ||
			 cb_ends_with(name, ".eh")));
}

/* Whether the global functions that were read are just the exported ones, by the sum of their
 * addresses. Where there are versions, the two tables spell the names differently. */
static bool has_exports(const struct cb_binary *binary, Elf_Data *exports)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	uint64_t sum = 0;
	if (!binary->functions.count || cb_binary_section(binary, SHT_GNU_verdef, &header))
		return false;
	CB_EACH (function, &binary->functions)
		sum += function->binding == CB_BIND_LOCAL ? 0 : function->address;
	for (int i = 1; gelf_getsym(exports, i, &symbol); i++)
		sum -= symbol.st_shndx != SHN_UNDEF && is_code(&symbol) ? symbol.st_value : 0;
	return !sum;
}

static struct cb_error *read_symbols(struct cb_binary *binary, Elf *elf, const GElf_Shdr *header,
				     Elf_Data *data)
{
	GElf_Sym symbol;
	const char *file = NULL;
	bool repeats = header->sh_type == SHT_DYNSYM && has_exports(binary, data);
	for (int i = 1; gelf_getsym(data, i, &symbol); i++) {
		unsigned type = GELF_ST_TYPE(symbol.st_info);
		if (type == STT_FILE)
			file = elf_strptr(elf, header->sh_link, symbol.st_name);
		bool defined = symbol.st_shndx != SHN_UNDEF;
		bool wanted = defined ? !repeats && is_function(binary, elf, header, &symbol)
				      : header->sh_type == SHT_DYNSYM;
		const char *name = wanted ? elf_strptr(elf, header->sh_link, symbol.st_name) : NULL;
		/* The text is not looked at, as that would fault in the whole table of strings. */
		if (!name || !symbol.st_name)
			continue;
		struct cb_symbol function = {
			.name = name,
			.address = symbol.st_value,
			.size = symbol.st_size,
			.binding = binding_of(&symbol),
			.indirect = type == STT_GNU_IFUNC,
			.keeps_vectors = symbol.st_other & STO_AARCH64_VARIANT_PCS,
		};
		/* The linker makes hidden functions local too. */
		if (function.binding == CB_BIND_LOCAL && file && *file &&
		    GELF_ST_VISIBILITY(symbol.st_other) == STV_DEFAULT)
			function.file = file;
		CB_TRY(defined ? CB_PUSH(&binary->functions, function)
			       : CB_PUSH(&binary->imports, name));
	}
	return NULL;
}

/* Lower is more public: strdup before __strdup, free before cfree and tc_free, and new before
 * new[], which is built on it. */
static uint64_t obscurity(const struct cb_symbol *symbol)
{
	const char *name = symbol->name;
	const bool mangled = name[0] == '_' && name[1] == 'Z';
	const bool array = mangled && (name[2] == 'n' || name[2] == 'd') && name[3] == 'a';
	uint64_t underscores = 0;
	while (!mangled && underscores < 3 && name[underscores] == '_')
		underscores++;
	return (uint64_t)(symbol->binding == CB_BIND_LOCAL) << 48 | underscores << 40 |
	       (uint64_t)(uint32_t)strlen(name) << 1 | array;
}

static int compare_functions(const void *left, const void *right)
{
	const struct cb_symbol *a = left, *b = right;
	if (a->address != b->address)
		return CB_ORDER(a->address, b->address);
	uint64_t first = obscurity(a), second = obscurity(b);
	return first != second ? CB_ORDER(first, second) : strcmp(a->name, b->name);
}

static bool is_same(const struct cb_symbol *a, const struct cb_symbol *b)
{
	return a->address == b->address &&
	       (a->binding == CB_BIND_LOCAL) == (b->binding == CB_BIND_LOCAL) &&
	       !strcmp(a->name, b->name);
}

static struct cb_error *load_symbols(struct cb_binary *binary, Elf *symtab)
{
	cb_binary_touch(binary);
	binary->functions.count = binary->imports.count = 0;
	CB_TRY(read_sections(binary, symtab, SHT_SYMTAB, read_symbols));
	CB_TRY(read_sections(binary, binary->elf, SHT_DYNSYM, read_symbols));

	/* An exported function may be in both tables. */
	CB_TRY(CB_SORT_BY(&binary->functions, address, compare_functions));
	size_t kept = 0;
	CB_EACH (function, &binary->functions)
		if (!kept || !is_same(&binary->functions.items[kept - 1], function))
			binary->functions.items[kept++] = *function;
	binary->functions.count = kept;
	binary->libc = cb_binary_static_libc(binary);
	binary->symbols_loaded = true;
	return NULL;
}

struct cb_error *cb_binary_load_all_symbols(struct cb_binary *binary)
{
	if (binary->stripped)
		CB_TRY(cb_binary_load_debug_file(binary));
	bool missing = binary->stripped || !binary->symbols_loaded;
	Elf *symtab = binary->debug && !binary->debug->stripped ? binary->debug->elf : NULL;
	if (binary->stripped && !symtab)
		CB_TRY(cb_binary_load_mini_debug(binary));
	if (missing && (symtab || binary->mini_debug.elf)) {
		binary->stripped = false;
		return load_symbols(binary, symtab ? symtab : binary->mini_debug.elf);
	}
	return binary->symbols_loaded ? NULL : load_symbols(binary, binary->elf);
}

struct cb_error *cb_binary_load_symbols(struct cb_binary *binary)
{
	if (binary->symbols_loaded)
		return NULL;
	return cb_module_is_runtime(binary->path) ? load_symbols(binary, binary->elf)
						  : cb_binary_load_all_symbols(binary);
}

const struct cb_symbol *cb_binary_symbol_at(const struct cb_binary *binary, uint64_t address)
{
	const struct cb_symbol *functions = binary->functions.items;
	size_t low = 0, high = binary->functions.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (functions[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}

	const struct cb_symbol *found = NULL;
	for (size_t i = low; i-- > 0 && functions[i].address == functions[low - 1].address;)
		if (address - functions[i].address < MAX(functions[i].size, 1))
			found = &functions[i];
	return found;
}

Elf_Data *cb_binary_section(const struct cb_binary *binary, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return elf_getdata(section, NULL);
	return NULL;
}

bool cb_binary_imports(const struct cb_binary *binary, const char *name)
{
	CB_EACH (import, &binary->imports)
		if (!strcmp(*import, name))
			return true;
	return false;
}

/* The dynamic symbols that may have a name: its bucket in the loader's hash table, or all. */
static struct cb_range candidates_for(const struct cb_binary *binary, const char *name)
{
	enum { BUCKETS, FIRST_SYMBOL, FILTER_WORDS, HEAD = 4 };
	GElf_Shdr header;
	const Elf_Data *table = cb_binary_section(binary, SHT_GNU_HASH, &header);
	const uint32_t *words = table && binary->arch ? table->d_buf : NULL;
	uint64_t count = words ? table->d_size / sizeof(*words) : 0;
	if (count < HEAD || !words[BUCKETS])
		return (struct cb_range){ 1, INT32_MAX };
	uint64_t buckets = HEAD + 2 * (uint64_t)words[FILTER_WORDS];
	uint64_t bucket = buckets + elf_gnu_hash(name) % words[BUCKETS];
	struct cb_range range = { bucket < count ? words[bucket] : 0, 0 };
	uint64_t link = buckets + words[BUCKETS] + range.start - words[FIRST_SYMBOL];
	for (bool last = !range.start; !last && link < count; range.size++)
		last = words[link++] & 1;
	return range;
}

uint64_t cb_binary_export(const struct cb_binary *binary, const char *name)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *symbols = cb_binary_section(binary, SHT_DYNSYM, &header);
	struct cb_range range = candidates_for(binary, name);
	for (uint64_t i = range.start;
	     symbols && cb_range_holds(range, i) && gelf_getsym(symbols, (int)i, &symbol); i++) {
		const char *own = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
		if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    own && !strcmp(own, name))
			return symbol.st_value;
	}
	return 0;
}

uint32_t cb_symbol_crc(const char *name)
{
	return (uint32_t)crc32_z(0, (const Bytef *)name, strlen(name));
}

/* The library from which a dynamic symbol's version is needed, or NULL. */
static const char *library_of(const struct cb_binary *binary, int symbol)
{
	GElf_Shdr header = { 0 };
	GElf_Versym version;
	GElf_Verneed file;
	GElf_Vernaux need;
	if (!gelf_getversym(cb_binary_section(binary, SHT_GNU_versym, &header), symbol, &version))
		return NULL;
	Elf_Data *needs = cb_binary_section(binary, SHT_GNU_verneed, &header);
	for (uint64_t at = 0; at < INT_MAX && gelf_getverneed(needs, (int)at, &file);
	     at += file.vn_next ? file.vn_next : INT_MAX)
		for (uint64_t aux = at + file.vn_aux;
		     aux < INT_MAX && gelf_getvernaux(needs, (int)aux, &need);
		     aux += need.vna_next ? need.vna_next : INT_MAX)
			if (need.vna_other == version)
				return elf_strptr(binary->elf, header.sh_link, file.vn_file);
	return NULL;
}

static struct cb_error *read_relocations(struct cb_binary *binary, Elf *elf,
					 const GElf_Shdr *header, Elf_Data *data)
{
	GElf_Shdr table = { 0 };
	Elf_Scn *section = elf_getscn(elf, header->sh_link);
	Elf_Data *symbols = gelf_getshdr(section, &table) ? elf_getdata(section, NULL) : NULL;
	GElf_Rela entry;
	GElf_Sym symbol;
	for (int i = 0; gelf_getrela(data, i, &entry); i++) {
		struct cb_got_slot slot = { .address = entry.r_offset };
		uint64_t type = GELF_R_TYPE(entry.r_info);
		if ((type == binary->arch->relocations.glob_dat ||
		     type == binary->arch->relocations.jump_slot) &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol)) {
			slot.name = elf_strptr(elf, table.sh_link, symbol.st_name);
			if (symbol.st_shndx == SHN_UNDEF)
				slot.library = library_of(binary, (int)GELF_R_SYM(entry.r_info));
			else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
				slot.definition = symbol.st_value;
		} else if (type == binary->arch->relocations.relative &&
			   cb_range_holds(binary->got, slot.address)) {
			slot.target = (uint64_t)entry.r_addend;
		}
		if (slot.name || slot.target)
			CB_TRY(CB_PUSH(&binary->got_slots, slot));
	}
	return NULL;
}

static int compare_slots(const void *left, const void *right)
{
	const struct cb_got_slot *a = left, *b = right;
	return CB_ORDER(a->address, b->address);
}

struct cb_error *cb_binary_load_got(struct cb_binary *binary)
{
	if (binary->got_loaded || !binary->arch)
		return NULL;
	binary->got_slots.count = 0;
	CB_TRY(read_sections(binary, binary->elf, SHT_RELA, read_relocations));
	CB_SORT(&binary->got_slots, compare_slots);
	binary->got_loaded = true;
	return NULL;
}

const struct cb_got_slot *cb_binary_got_slot(const struct cb_binary *binary, uint64_t address)
{
	const struct cb_got_slot key = { .address = address };
	return binary->got_slots.count
		       ? bsearch(&key, binary->got_slots.items, binary->got_slots.count,
				 sizeof(key), compare_slots)
		       : NULL;
}
