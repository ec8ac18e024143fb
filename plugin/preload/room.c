/* uftrace puts its trampoline in the spare bytes after a file's code. One file in 256 has too few.
 * Then 0.13 maps zeros over the next page, where the constants are, and later releases give up. So
 * while uftrace starts, such a file's headers show an empty page nearby as its code. */
#include <sys/mman.h>
#include <unistd.h>

#include "preload/preload.h"

#ifdef __x86_64__

#define TRAMPOLINE_SIZE 32
#define REACH (1L << 30) /* half of a call's */

/* Lies at the start of the empty page. */
struct room {
	const struct room *next;
	struct dl_phdr_info file;
	ElfW(Phdr) * code, *borrowed;
	ElfW(Phdr) true_code, true_borrowed;
};

static const struct room *rooms;

static ElfW(Phdr) * find_header(const struct dl_phdr_info *file, unsigned type, unsigned flags)
{
	for (int i = 0; i < file->dlpi_phnum; i++)
		if (file->dlpi_phdr[i].p_type == type &&
		    (file->dlpi_phdr[i].p_flags & flags) == flags)
			return (ElfW(Phdr) *)&file->dlpi_phdr[i];
	return NULL;
}

static bool protect(const struct dl_phdr_info *file, const ElfW(Phdr) * segment, int more)
{
	uintptr_t start = file->dlpi_addr + segment->p_vaddr, page = cb_page_of(start);
	int usual = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
		    (segment->p_flags & PF_X ? PROT_EXEC : 0);
	return !mprotect(cb_pointer(page), start + segment->p_memsz - page, usual | more);
}

static struct room *map_near(uintptr_t code)
{
	size_t size = (size_t)getpagesize();
	for (uintptr_t distance = size; distance < REACH; distance *= 2) {
		void *page = mmap(cb_pointer(cb_page_of(code) - distance), size,
				  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (page == MAP_FAILED)
			continue;
		if ((uintptr_t)page - code + REACH < 2 * REACH)
			return page;
		munmap(page, size);
	}
	return NULL;
}

/* Writes both headers. uftrace patches code only where they show it, so it is opened here. */
static void show(const struct room *room, ElfW(Phdr) code, ElfW(Phdr) borrowed, int more)
{
	const ElfW(Phdr) *holder = cb_segment_at(&room->file, (uintptr_t)room->code);
	ElfW(Phdr) headers = holder && holder != room->code ? *holder : room->true_code;
	if (!protect(&room->file, &headers, PROT_WRITE))
		return;
	*room->code = code;
	*room->borrowed = borrowed;
	protect(&room->file, &headers, 0);
	protect(&room->file, &room->true_code, more);
}

static int make_room(struct dl_phdr_info *file, size_t size, void *unused)
{
	(void)size, (void)unused;
	/* The loader has done with the stack's header. */
	ElfW(Phdr) *code = find_header(file, PT_LOAD, PF_X);
	ElfW(Phdr) *borrowed = find_header(file, PT_GNU_STACK, 0);
	if (!code || !borrowed || cb_is_left_alone(file->dlpi_name))
		return 0;
	uintptr_t end = file->dlpi_addr + code->p_vaddr + code->p_memsz;
	bool cramped = cb_page_of(end - 1) != cb_page_of(end - 1 + TRAMPOLINE_SIZE);
	struct room *room = cramped ? map_near(end) : NULL;
	if (!room)
		return 0;
	*room = (struct room){ rooms, *file, code, borrowed, *code, *borrowed };
	rooms = room;
	ElfW(Phdr) hidden = *code, shown = *code;
	hidden.p_flags &= ~PF_X;
	shown.p_vaddr = (uintptr_t)room - file->dlpi_addr;
	shown.p_memsz = sizeof(*room);
	show(room, hidden, shown, PROT_WRITE);
	return 0;
}

void cb_make_room(void)
{
	dl_iterate_phdr(make_room, NULL);
}

void cb_restore_headers(void)
{
	for (; rooms; rooms = rooms->next)
		show(rooms, rooms->true_code, rooms->true_borrowed, 0);
}

#endif
