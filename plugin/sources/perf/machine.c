#include "sources/perf/machine.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "sources/perf/kernel.h"

#define KERNEL_IMAGE "[kernel.kallsyms]"
/* Newer than some systems' headers. */
#define MISC_BUILD_ID (1u << 14)

const struct cb_build_id cb_no_such_build = { { 0xff }, sizeof(cb_no_such_build.bytes) };

static struct cb_error *get_thread(struct cb_machine *machine, uint32_t tid, uint32_t *ret)
{
	CB_TRY(CB_RESERVE(&machine->threads, machine->threads.count + 1));
	CB_TRY(cb_map_add(&machine->tids, &tid, sizeof(tid), ret));
	if (*ret == machine->threads.count) {
		struct cb_perf_thread *thread = &machine->threads.items[machine->threads.count++];
		thread->version = ++machine->versions;
		snprintf(thread->command, sizeof(thread->command), tid ? ":%d" : "swapper", tid);
	}
	return NULL;
}

/* perf notes the build ids only of files that a sample's leaf lay in. Any other that has been
 * written since would give wrong names, so it gets an id that no file has. */
static void disown_if_rebuilt(const struct cb_recording *header, struct cb_mapped_file *file)
{
	const struct timespec *then = &header->written;
	struct stat now;
	if (file->build_id.length || !file->device || !then->tv_sec || stat(file->path, &now) ||
	    now.st_dev != file->device)
		return;
	file->rebuilt = now.st_mtim.tv_sec != then->tv_sec ? now.st_mtim.tv_sec > then->tv_sec
							   : now.st_mtim.tv_nsec > then->tv_nsec;
	if (file->rebuilt)
		file->build_id = cb_no_such_build;
}

/* Replaces a pattern with the machine's own entry for that file. */
static struct cb_error *get_file(struct cb_machine *machine, struct cb_mapped_file **file)
{
	struct cb_mapped_file like = **file;
	CB_TRY(cb_map_text(&machine->paths, like.path, strlen(like.path), &like.path));
	if (!like.build_id.length)
		like.build_id = cb_recording_build_id(machine->header, like.path);
	uint8_t key[sizeof(like.path) + sizeof(like.build_id)];
	memcpy(mempcpy(key, &like.path, sizeof(like.path)), &like.build_id, sizeof(like.build_id));
	CB_TRY(CB_KEYED_GET(&machine->files, key, sizeof(key), file));
	if (!(*file)->path) {
		disown_if_rebuilt(machine->header, &like);
		**file = like;
	}
	(*file)->loaded |= like.loaded;
	return NULL;
}

/* NULL if the record ends before the text does. */
static const char *text_of(struct cb_bytes body)
{
	return cb_text_length(body) < body.left ? (const char *)body.at : NULL;
}

/* The image's name goes on with that of a symbol, whose address stands in for the offset. */
static struct cb_error *map_in_kernel(struct cb_machine *machine, struct cb_mapping mapping)
{
	bool changed, image = mapping.file && cb_starts_with(mapping.file->path, KERNEL_IMAGE);
	if (image) {
		const char *anchor = mapping.file->path + strlen(KERNEL_IMAGE);
		CB_TRY(cb_map_text(&machine->paths, anchor, strlen(anchor),
				   &machine->kernel.anchor));
		machine->kernel.anchor_address = mapping.offset;
		mapping.file->path = KERNEL_IMAGE;
	}
	if (mapping.file)
		CB_TRY(get_file(machine, &mapping.file));
	if (image)
		machine->kernel.image = mapping.file;
	mapping.offset = mapping.start;
	machine->kernel.version = ++machine->versions;
	return cb_mappings_put(&machine->kernel.mappings, mapping, &changed);
}

struct cb_error *cb_machine_map(struct cb_machine *machine, uint32_t pid, struct cb_mapping mapping)
{
	static const char *const anonymous[] = { "//anon",  "/dev/zero", "/anon_hugepage",
						 "/memfd:", "/SYSV",	 "[stack",
						 "[heap]",  "[anon:",	 NULL };
	char path[32];
	struct cb_mapped_file jit = { path, .kind = CB_MAPPED_JIT },
			      narrow = { .path = "[vdso32]" };
	if (mapping.file && cb_prefix_among(mapping.file->path, anonymous)) {
		snprintf(path, sizeof(path), "/tmp/perf-%u.map", pid);
		mapping.file = &jit;
		mapping.offset = mapping.start;
	}
	if (mapping.file && mapping.start <= UINT32_MAX && !strcmp(mapping.file->path, "[vdso]"))
		mapping.file = &narrow;
	if (mapping.file)
		CB_TRY(get_file(machine, &mapping.file));
	uint32_t id;
	bool changed;
	CB_TRY(get_thread(machine, pid, &id));
	CB_TRY(cb_mappings_put(&machine->threads.items[id].mappings, mapping, &changed));
	if (changed)
		machine->threads.items[id].version = ++machine->versions;
	return NULL;
}

static struct cb_error *apply_mmap(struct cb_machine *machine, const struct cb_raw_record *record)
{
	struct cb_bytes body = record->body;
	uint16_t misc = record->header.misc, mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	uint32_t pid = (uint32_t)cb_take_u64(&body);
	struct cb_mapping mapping = { .start = cb_take_u64(&body) };
	if (__builtin_add_overflow(mapping.start, cb_take_u64(&body), &mapping.end))
		mapping.end = UINT64_MAX;
	mapping.offset = cb_take_u64(&body);
	struct cb_mapped_file like = { .kind = CB_MAPPED_ELF };
	bool code = !(misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->header.type == PERF_RECORD_MMAP2) {
		struct cb_bytes identity = cb_take_words(&body, 3);
		uint32_t first = cb_take_u32(&identity);
		if (misc & MISC_BUILD_ID) {
			like.build_id.length = MIN((uint8_t)first, sizeof(like.build_id.bytes));
			cb_take_into(&identity, like.build_id.bytes, like.build_id.length);
		} else {
			like.device = makedev(first, cb_take_u32(&identity));
		}
		/* perf gives the kernel's mappings no protection. */
		code = cb_take_u64(&body) & PROT_EXEC || mode == PERF_RECORD_MISC_KERNEL;
	}
	like.path = text_of(body);
	if (!like.path || mode >= PERF_RECORD_MISC_GUEST_KERNEL)
		return NULL;
	mapping.file = code ? &like : NULL;
	if (mode == PERF_RECORD_MISC_KERNEL) {
		like.kind = CB_MAPPED_KERNEL;
		return map_in_kernel(machine, mapping);
	}
	/* Only the kernel's records have a pid or a time after the path. */
	for (size_t at = strlen(like.path); at < body.left; at++)
		like.loaded |= body.at[at] != 0;
	return cb_machine_map(machine, pid, mapping);
}

/* A BPF program, which is its own module. */
static struct cb_error *apply_ksymbol(struct cb_machine *machine, struct cb_bytes body)
{
	struct cb_mapping mapping = { .start = cb_take_u64(&body) };
	mapping.end = mapping.start + cb_take_u32(&body);
	uint32_t flags = cb_take_u32(&body) >> 16;
	struct cb_mapped_file like = { text_of(body), .kind = CB_MAPPED_BPF };
	mapping.file = flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? NULL : &like;
	return like.path ? map_in_kernel(machine, mapping) : NULL;
}

struct cb_error *cb_machine_name(struct cb_machine *machine, uint32_t tid, const char *command)
{
	uint32_t id;
	CB_TRY(get_thread(machine, tid, &id));
	struct cb_perf_thread *thread = &machine->threads.items[id];
	snprintf(thread->command, sizeof(thread->command), "%s", command);
	return NULL;
}

static struct cb_error *apply_comm(struct cb_machine *machine, const struct cb_raw_record *record)
{
	struct cb_bytes body = record->body;
	cb_take_u32(&body); /* the process; after exec it has no other thread */
	uint32_t tid = cb_take_u32(&body), id;
	const char *command = text_of(body);
	if (!command)
		return NULL;
	CB_TRY(cb_machine_name(machine, tid, command));
	CB_TRY(get_thread(machine, tid, &id));
	struct cb_perf_thread *thread = &machine->threads.items[id];
	if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		thread->in_exec = true;
		CB_EACH (mapping, &thread->mappings)
			mapping->before_exec = true;
	}
	return NULL;
}

/* While the kernel is at work on an exec, its samples still lead into the old program. */
static void end_exec(struct cb_machine *machine, struct cb_perf_thread *process)
{
	size_t kept = 0;
	CB_EACH (mapping, &process->mappings)
		if (!mapping->before_exec)
			process->mappings.items[kept++] = *mapping;
	process->mappings.count = kept;
	process->in_exec = false;
	process->version = ++machine->versions;
}

static struct cb_error *apply_fork(struct cb_machine *machine, const struct cb_raw_record *record)
{
	struct cb_bytes body = record->body;
	uint32_t pid = cb_take_u32(&body), parent_pid = cb_take_u32(&body);
	uint32_t child_id, parent_id, process_id;
	CB_TRY(get_thread(machine, cb_take_u32(&body), &child_id));
	CB_TRY(get_thread(machine, cb_take_u32(&body), &parent_id));
	CB_TRY(get_thread(machine, parent_pid, &process_id));
	struct cb_perf_thread *threads = machine->threads.items, *child = &threads[child_id];
	/* perf makes up such a record for what ran before it started, and then lists its mappings.
	 */
	if (child_id == parent_id || child_id == process_id ||
	    record->header.misc & PERF_RECORD_MISC_FORK_EXEC)
		return NULL;
	memcpy(child->command, threads[parent_id].command, sizeof(child->command));
	if (pid == parent_pid)
		return NULL;
	if (threads[process_id].in_exec)
		end_exec(machine, &threads[process_id]);
	child->in_exec = false;
	child->version = threads[process_id].version;
	return cb_mappings_copy(&child->mappings, &threads[process_id].mappings);
}

struct cb_error *cb_machine_apply(struct cb_machine *machine, const struct cb_raw_record *record)
{
	switch (record->header.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(machine, record);
	case PERF_RECORD_KSYMBOL:
		return apply_ksymbol(machine, record->body);
	case PERF_RECORD_COMM:
		return apply_comm(machine, record);
	case PERF_RECORD_FORK:
		return apply_fork(machine, record);
	default:
		return NULL;
	}
}

/* Symbols are read only once a sample needs them. */
static struct cb_error *find_symbols(struct cb_machine *machine, struct cb_mapped_file *file,
				     const struct cb_symbol_list **ret)
{
	*ret = file->kind == CB_MAPPED_JIT ? &file->symbols : &machine->kernel.symbols;
	if (file->kind == CB_MAPPED_KERNEL)
		file = machine->kernel.image;
	if (!file || file->symbols_read)
		return NULL;
	file->symbols_read = true;
	if (file->kind == CB_MAPPED_JIT)
		return cb_symbol_list_read_jit(&file->symbols, file->path);
	CB_SCOPED(cb_buf, path);
	CB_TRY(cb_find_kallsyms(machine->build_id_cache, &file->build_id, machine->header->release,
				&path));
	return cb_symbol_list_read_kallsyms(&machine->kernel.symbols,
					    machine->kallsyms ? machine->kallsyms
							      : cb_buf_text(&path),
					    machine->kernel.anchor, machine->kernel.anchor_address);
}

const struct cb_mapping *cb_machine_mapping(const struct cb_machine *machine, uint64_t address)
{
	const struct cb_mapping *mapping = cb_mappings_find(
		&machine->threads.items[machine->current.process].mappings, address);
	return mapping ? mapping : cb_mappings_find(&machine->kernel.mappings, address);
}

static bool find(void *context, uint64_t address, struct cb_place *ret)
{
	struct cb_machine *machine = context;
	const struct cb_mapping *mapping = cb_machine_mapping(machine, address);
	if (!mapping)
		return false;
	struct cb_mapped_file *file = mapping->file;
	*ret = (struct cb_place){
		.path = file->path,
		.build_id = file->build_id.bytes,
		.build_id_length = file->build_id.length,
		.offset = address - mapping->start + mapping->offset,
		.arch = file->kind == CB_MAPPED_ELF ? machine->header->arch : NULL,
		.jitted = file->kind == CB_MAPPED_JIT,
		.symbolised = file->kind != CB_MAPPED_ELF,
	};
	if (file->kind == CB_MAPPED_BPF) {
		ret->symbol = file->path;
		ret->symbol_offset = address - mapping->start;
		ret->symbol_size = mapping->end - mapping->start;
	} else if (file->kind != CB_MAPPED_ELF && !machine->err) {
		const struct cb_symbol_list *symbols;
		if (!(machine->err = find_symbols(machine, file, &symbols)))
			cb_symbol_list_name(symbols, address, ret);
	}
	return true;
}

struct cb_error *cb_machine_locate(struct cb_machine *machine, struct cb_perf_record *sample)
{
	if (!machine->current.known || sample->pid != machine->current.pid ||
	    sample->tid != machine->current.tid) {
		CB_TRY(get_thread(machine, (uint32_t)sample->pid, &machine->current.process));
		CB_TRY(get_thread(machine, (uint32_t)sample->tid, &machine->current.thread));
		machine->current.known = true;
		machine->current.pid = sample->pid;
		machine->current.tid = sample->tid;
	}
	struct cb_perf_thread *process = &machine->threads.items[machine->current.process];
	if (process->in_exec && sample->in_user_code)
		end_exec(machine, process);
	if (process->version < machine->kernel.version)
		process->version = ++machine->versions;
	sample->command = machine->threads.items[machine->current.thread].command;
	sample->space = (struct cb_address_space){ find, NULL, machine, process->version };
	return NULL;
}

void cb_machine_deinit(struct cb_machine *machine)
{
	CB_EACH (thread, &machine->threads)
		free(thread->mappings.items);
	CB_EACH (file, &machine->files)
		cb_symbol_list_deinit(&(*file)->symbols);
	free(machine->threads.items);
	CB_KEYED_DEINIT(&machine->files);
	free(machine->kernel.mappings.items);
	cb_symbol_list_deinit(&machine->kernel.symbols);
	cb_map_deinit(&machine->tids);
	cb_map_deinit(&machine->paths);
	cb_error_free(machine->err);
}
