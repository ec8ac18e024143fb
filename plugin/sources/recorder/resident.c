#include "sources/recorder/resident.h"

#include "callblame/recorder.h"
#include "sources/recorder/proc.h"

#define PAGES_AT_ONCE 4096
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

/* The kernel gives shared anonymous memory the name of a file. */
static const char *const shared_memory[] = { "/dev/zero", "/memfd:", "/SYSV", "[anon", NULL };

struct smaps_reader {
	struct cb_vmas *vmas;
	struct cb_recorder_marks marks;
	bool after_data; /* the last area was a file's, and writable */
	bool has_chunk;
};

static enum cb_vma_kind kind_by_name(const char *name)
{
	if (cb_starts_with(name, CB_SHARED_FILE))
		return CB_VMA_RECORDER;
	if (cb_starts_with(name, "[heap]"))
		return CB_VMA_HEAP;
	if (cb_starts_with(name, "[stack]"))
		return CB_VMA_STACK;
	return !*name || cb_prefix_among(name, shared_memory) ? CB_VMA_ANONYMOUS : CB_VMA_FILE;
}

/* The kernel lets the process run between two reads, and lists an area again if it has grown or
 * merged meanwhile. The later entry replaces what it overlaps. */
static void cut_at(struct cb_vmas *vmas, uint64_t address)
{
	while (vmas->count && vmas->items[vmas->count - 1].end > address) {
		struct cb_vma *last = &vmas->items[vmas->count - 1];
		uint64_t kept = MIN(last->resident, address - MIN(address, last->start));
		vmas->resident -= last->resident - kept;
		last->resident = kept;
		last->end = address;
		vmas->count -= last->start >= address;
	}
}

/* START-END PERMISSIONS OFFSET DEVICE INODE NAME */
static struct cb_error *add_vma(struct smaps_reader *reader, char *line)
{
	struct cb_vma vma = { .start = strtoull(line, &line, 16) };
	if (*line != '-')
		return NULL;
	vma.end = strtoull(line + 1, &line, 16);
	bool writable = line[strcspn(line, "w-")] == 'w';
	uint64_t offset = strtoull(strchrnul(line + 1, ' '), &line, 16);
	uint64_t inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
	const char *name = cb_trim(line);
	vma.kind = kind_by_name(name);
	bool is_file = vma.kind == CB_VMA_FILE;
	if (vma.kind == CB_VMA_RECORDER && writable)
		reader->has_chunk |= reader->marks.process_chunk - offset < vma.end - vma.start;
	if (is_file && inode && inode == reader->marks.library)
		vma.kind = CB_VMA_RECORDER;
	else if (!*name && reader->after_data &&
		 reader->vmas->items[reader->vmas->count - 1].end == vma.start)
		vma.kind = CB_VMA_BSS;
	reader->after_data = is_file && writable;
	cut_at(reader->vmas, vma.start);
	return CB_PUSH(reader->vmas, vma);
}

/* The recorder's private memory is MADV_WIPEONFORK. A program's own such memory is known by its
 * recorded range. */
static void read_field(struct cb_vmas *vmas, const char *line)
{
	struct cb_vma *vma = &vmas->items[vmas->count - 1];
	if (cb_starts_with(line, "Rss:"))
		vmas->resident += vma->resident = strtoull(line + strlen("Rss:"), NULL, 10) << 10;
	else if (cb_starts_with(line, "VmFlags:") && strstr(line, " wf"))
		vma->kind = CB_VMA_RECORDER;
}

struct cb_error *cb_vmas_read(struct cb_vmas *vmas, int smaps, struct cb_recorder_marks marks)
{
	struct smaps_reader reader = { vmas, .marks = marks };
	CB_AUTO_CLOSE FILE *file = fdopen(smaps, "r");
	CB_AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	while (file && getline(&line, &capacity, file) > 0)
		if (*line < 'A' || *line > 'Z')
			CB_TRY(add_vma(&reader, line));
		else if (vmas->count)
			read_field(vmas, line);
	if (!reader.has_chunk)
		vmas->resident = vmas->count = 0;
	return NULL;
}

void cb_vmas_deinit(struct cb_vmas *vmas)
{
	free(vmas->items);
}

uint64_t cb_vma_resident(const struct cb_vma *vma, int pagemap, uint64_t start, uint64_t end,
			 uint64_t most)
{
	uint64_t page = (uint64_t)getpagesize(), entries[PAGES_AT_ONCE], bytes = 0;
	if (vma->resident == vma->end - vma->start || end - start == vma->end - vma->start)
		return MIN(end - start, most);
	while (start < end && bytes < most) {
		size_t wanted = MIN(PAGES_AT_ONCE, howmany(end, page) - start / page);
		ssize_t length = pread(pagemap, entries, wanted * sizeof(*entries),
				       (off_t)(start / page * sizeof(*entries)));
		if (length <= 0)
			break;
		for (size_t i = 0; i < (size_t)length / sizeof(*entries); i++) {
			uint64_t next = MIN(end, (start / page + 1) * page);
			bytes += entries[i] & PAGE_IS_PRESENT ? next - start : 0;
			start = next;
		}
	}
	return MIN(bytes, most);
}
