#include "recorder/modules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define ENTRIES_AT_ONCE 128
#define MOST_IN_REQUEST 240
#define LARGEST_LIBRARY ((uintptr_t)1 << 30)

/* The loader's lists for dlmopen, as glibc has them from 2.35 on. */
struct namespace
{
	struct r_debug debug;
	const struct namespace *next;
};

_Atomic uint64_t cb_modules_generation;

/* Entries are used again but never freed, and a fork's child inherits them. */
static _Atomic(struct cb_loaded *) modules;
static const struct namespace *namespaces;
static const ElfW(Phdr) * program_segments;
static size_t program_segment_count;
static uintptr_t loader_base;
/* Set only for `ld.so PROGRAM`, where /proc/self/exe is the loader. */
static const char *program_name;
static uint64_t unreported_exec;

void cb_modules_init(const ElfW(auxv_t) * auxiliary, uint64_t exec)
{
	bool has_interpreter = false;
	unreported_exec = exec;
	for (; auxiliary->a_type != AT_NULL; auxiliary++) {
		has_interpreter |= auxiliary->a_type == AT_BASE && auxiliary->a_un.a_val;
		if (auxiliary->a_type == AT_EXECFN)
			program_name = cb_pointer(auxiliary->a_un.a_val);
		if (auxiliary->a_type == AT_PHDR)
			program_segments = cb_pointer(auxiliary->a_un.a_val);
		if (auxiliary->a_type == AT_PHNUM)
			program_segment_count = auxiliary->a_un.a_val;
	}
	program_name = has_interpreter ? NULL : program_name;
	/* A program that refers to _r_debug has a stale copy of it, by a copy relocation. */
	const struct r_debug *debug = &_r_debug;
	for (const ElfW(Dyn) *entry = debug->r_map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_DEBUG && entry->d_un.d_ptr)
			debug = cb_pointer(entry->d_un.d_ptr);
	namespaces = (const struct namespace *)debug;
	loader_base = debug->r_ldbase;
}

uint32_t cb_modules_program(void)
{
	return modules ? modules->file : 0;
}

const struct cb_loaded *cb_modules_find(uintptr_t address)
{
	for (const struct cb_loaded *module = modules; module; module = module->next) {
		uintptr_t end = module->end;
		if (address < end && address >= module->start && end == module->end)
			return module;
	}
	return NULL;
}

static struct cb_loaded *unused_entry(void)
{
	struct cb_loaded *module = modules, *last = NULL;
	for (; module && module->map; module = module->next)
		last = module;
	if (module)
		return module;
	long result = CB_SYSCALL(mmap, NULL, ENTRIES_AT_ONCE * sizeof(*module),
				 PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (!(module = cb_mapped(result))) {
		cb_shared_fail(result);
		return NULL;
	}
	for (size_t i = 1; i < ENTRIES_AT_ONCE; i++)
		module[i - 1].next = &module[i];
	atomic_thread_fence(memory_order_release);
	if (last)
		last->next = module;
	else
		modules = module;
	return module;
}

#define EACH_SEGMENT(segment, module, type)                                                        \
	for (const ElfW(Phdr) *segment = (module)->segments;                                       \
	     segment < (module)->segments + (module)->segment_count; segment++)                    \
		if (segment->p_type == (type))

/* Takes the segments of the ELF header at an address, if they hold the module's dynamic section. */
static bool take_segments(struct cb_loaded *module, uintptr_t address)
{
	const ElfW(Ehdr) *header = cb_pointer(address);
	if (!cb_is_readable(address) || !cb_after((const char *)header, ELFMAG))
		return false;
	uintptr_t first = address + header->e_phoff;
	if (!cb_is_readable(first) ||
	    !cb_is_readable(first + header->e_phnum * sizeof(ElfW(Phdr)) - 1))
		return false;
	module->segments = cb_pointer(first);
	module->segment_count = header->e_phnum;
	EACH_SEGMENT (segment, module, PT_DYNAMIC)
		if (module->bias + segment->p_vaddr == (uintptr_t)module->dynamic)
			return true;
	module->segment_count = 0;
	return false;
}

/* A library is normally linked at 0, so its ELF header lies at its load bias. Any other's starts a
 * page below the dynamic section. If there is none, follow_plan() reports that. */
static void find_segments(struct cb_loaded *module)
{
	module->segment_count = 0;
	if (module->map == namespaces->debug.r_map) {
		module->segments = program_segments;
		module->segment_count = program_segment_count;
	} else if (!take_segments(module, module->bias)) {
		uintptr_t page = (uintptr_t)module->dynamic & -(uintptr_t)cb_shared->page_size;
		uintptr_t lowest = page - MIN(page, LARGEST_LIBRARY);
		while (page > lowest && !take_segments(module, page))
			page -= cb_shared->page_size;
	}
}

/* Returns where the module ends. */
static uintptr_t read_layout(struct cb_loaded *module)
{
	uintptr_t start = UINTPTR_MAX, end = 0, header = 0;
	EACH_SEGMENT (segment, module, PT_GNU_EH_FRAME)
		header = module->bias + segment->p_vaddr;
	module->tables = (struct cb_unwind_tables){ 0 };
	EACH_SEGMENT (segment, module, PT_LOAD) {
		uintptr_t address = module->bias + segment->p_vaddr;
		start = MIN(start, address);
		end = MAX(end, address + segment->p_memsz);
		if (header - address < segment->p_filesz)
			module->tables = (struct cb_unwind_tables){ cb_pointer(address), address,
								    .size = segment->p_filesz };
	}
	module->tables.abi = &CB_UNWIND_ABI;
	cb_unwind_use_header(&module->tables, header);
	module->start = start;
	module->is_loader = module->bias == loader_base;
	module->is_recorder = (uintptr_t)read_layout - start < end - start;
	return end;
}

static void read_build_id(const struct cb_loaded *module, struct cb_module_request *request)
{
	EACH_SEGMENT (segment, module, PT_NOTE) {
		const uint8_t *at = cb_pointer(module->bias + segment->p_vaddr);
		const uint8_t *end = at + segment->p_filesz;
		/* Not p_align: mold puts notes that are aligned to 4 in a segment aligned to 8. */
		const size_t align = 4;
		while (at + sizeof(ElfW(Nhdr)) <= end) {
			const ElfW(Nhdr) *note = (const void *)at;
			const uint8_t *data = at + roundup(sizeof(*note) + note->n_namesz, align);
			at = data + roundup(note->n_descsz, align);
			if (at > end || note->n_type != NT_GNU_BUILD_ID ||
			    !cb_after((const char *)(note + 1), ELF_NOTE_GNU))
				continue;
			request->build_id_size = MIN(note->n_descsz, CB_BUILD_ID_SIZE);
			memcpy(request->build_id, data, request->build_id_size);
		}
	}
}

static void read_path(const struct cb_loaded *module, struct cb_module_request *request)
{
	const char *name = module->map->l_name, *end = request->path + sizeof(request->path);
	char *at = request->path;
	if ((request->is_program = !*name) && !(name = program_name)) {
		if (CB_SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", at, end - at - 1) <= 0)
			cb_append(at, end, "/proc/self/exe");
		return;
	}
	/* The vDSO has a name, but no file. */
	bool relative = *name != '/' && !cb_after(name, "linux-");
	long length = relative ? CB_SYSCALL(getcwd, at, end - at - 1) : 0;
	if (length > 0)
		at = cb_append(at + length - 1, end, "/");
	else if (relative)
		at = cb_append(at, end, "/proc/self/cwd/");
	cb_append(at, end, name);
}

static void follow_plan(struct cb_loaded *module, struct cb_module_request *request)
{
	uint64_t within = request->plan % cb_shared->page_size, size = within + request->plan_size;
	module->file = request->file;
	request->failure = module->segment_count ? 0 : ENOEXEC;
	char *pages = request->plan && !request->failure
			      ? cb_shared_map(request->plan - within, size)
			      : NULL;
	if (!pages)
		return;
	request->failure = cb_patch_module(module, (const void *)(pages + within));
	CB_SYSCALL(munmap, pages, size);
}

static bool is_new(const struct cb_loaded *module)
{
	return module->map && !module->end;
}

/* Asks for the plans of the first `count` new modules and applies them. They share one request,
 * since a request costs two context switches. */
static void request_plans(uint32_t count)
{
	size_t size = sizeof(struct cb_request_chunk) + count * sizeof(struct cb_module_request);
	struct cb_request_chunk *request = cb_chunk_take(CB_CHUNK_REQUEST, size);
	for (struct cb_loaded *module = modules; request && request->count < count;
	     module = module->next) {
		if (!is_new(module))
			continue;
		read_path(module, &request->modules[request->count]);
		read_build_id(module, &request->modules[request->count++]);
	}
	if (request) {
		request->pid = (uint32_t)CB_SYSCALL(getpid);
		request->exec = unreported_exec;
		unreported_exec = 0;
	}
	bool answered = request && cb_shared_ask(request);
	uint32_t done = 0;
	for (struct cb_loaded *module = modules; done < count; module = module->next) {
		if (!is_new(module))
			continue;
		uintptr_t end = read_layout(module);
		if (answered)
			follow_plan(module, &request->modules[done]);
		/* A module with no segments gets an empty range, so that is_new() is false. */
		module->end = MAX(end, 1);
		done++;
	}
	if (request) {
		request->state = CB_APPLIED;
		CB_SYSCALL(munmap, request, size);
	}
}

/* Modules are matched by their dynamic section, since every namespace lists the loader. */
static void mark_or_add(const struct link_map *map)
{
	struct cb_loaded *module = modules;
	while (module && !(module->map && module->dynamic == map->l_ld))
		module = module->next;
	if (module) {
		module->seen = true;
		return;
	}
	if (!map->l_ld || !(module = unused_entry()))
		return;
	module->map = map;
	module->dynamic = map->l_ld;
	module->bias = map->l_addr;
	module->file = 0;
	find_segments(module);
}

static void forget(struct cb_loaded *module)
{
	module->end = 0;
	module->map = NULL;
	if (module->code)
		CB_SYSCALL(munmap, module->code, module->code_size);
	module->code = NULL;
	module->inlined_count = 0;
	cb_modules_generation++;
}

#define EACH_NAMESPACE(space)                                                                      \
	for (const struct namespace *space = namespaces; space;                                    \
	     space = space->debug.r_version >= 2 ? space->next : NULL)

bool cb_modules_update(void)
{
	EACH_NAMESPACE (space)
		if (space->debug.r_state != RT_CONSISTENT)
			return false;
	for (struct cb_loaded *module = modules; module; module = module->next)
		module->seen = false;
	EACH_NAMESPACE (space)
		for (const struct link_map *map = space->debug.r_map; map; map = map->l_next)
			mark_or_add(map);
	uint32_t count = 0;
	for (struct cb_loaded *module = modules; module; module = module->next) {
		if (module->end && !module->seen)
			forget(module);
		count += is_new(module);
	}
	for (; count; count -= MIN(count, MOST_IN_REQUEST))
		request_plans(MIN(count, MOST_IN_REQUEST));
	return true;
}
