/* Resident memory whose owners are known. Each mode holds it for a moment, and prints its own
 * resident bytes. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MIB ((size_t)1 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define MAP(address, size, flags) mmap(address, size, PROT_READ | PROT_WRITE, flags, -1, 0)
#define FILLED(memory, size) (kept = memset(memory, 1, size))

static void *volatile kept;
static pthread_barrier_t stack_is_full;

static void hold(void)
{
	usleep(200000);
	long pages = 0;
	char text[64] = "";
	if (read(open("/proc/self/statm", O_RDONLY), text, sizeof(text) - 1) > 0)
		pages = strtol(strchr(text, ' '), NULL, 10);
	dprintf(STDERR_FILENO, "%ld\n", pages * getpagesize());
}

/* Each account opens smaps, so by the second opening one has begun and ended. inotify watches an
 * inode, which /proc keeps only while the file is open. */
static void await_account(void)
{
	int pin = open("/proc/self/smaps", O_PATH), events = inotify_init();
	inotify_add_watch(events, "/proc/self/smaps", IN_OPEN);
	alarm(60);
	struct inotify_event event;
	for (int i = 0; i < 2; i++)
		if (read(events, &event, sizeof(event)) < 0)
			abort();
	close(events);
	close(pin);
}

static APART void reserve_block(void)
{
	kept = malloc(256 * MIB);
}

static APART void fill_block(void)
{
	FILLED(malloc(16 * MIB), 16 * MIB);
}

static APART void reserve_mapping(void)
{
	kept = MAP(NULL, 256 * MIB, ANONYMOUS);
}

static APART char *fill_mapping(size_t size)
{
	return FILLED(MAP(NULL, size, ANONYMOUS), size);
}

static APART void replace_part(char *place)
{
	FILLED(MAP(place, 4 * MIB, ANONYMOUS | MAP_FIXED), 3 * MIB);
}

static APART void *map_to_move(void)
{
	return FILLED(MAP(NULL, 2 * MIB, ANONYMOUS), 2 * MIB);
}

static APART void move(void *old)
{
	kept = mremap(old, 2 * MIB, 6 * MIB, MREMAP_MAYMOVE);
}

static APART void raise_break(void)
{
	sbrk(-(intptr_t)sbrk(0) & (getpagesize() - 1));
	FILLED(sbrk(5 * MIB), 5 * MIB);
}

static APART void map_file(void)
{
	int fd = open("resident.bin", O_RDWR | O_CREAT, 0600);
	if (!ftruncate(fd, 7 * MIB))
		FILLED(mmap(NULL, 7 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 7 * MIB);
}

static APART void map_by_number(void)
{
	long address = syscall(SYS_mmap, NULL, MIB, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
	FILLED((void *)address, MIB); /* NOLINT(performance-no-int-to-ptr) */
}

static APART void *use_stack(void *unused)
{
	char frame[4 * MIB];
	FILLED(frame, sizeof(frame));
	pthread_barrier_wait(&stack_is_full);
	pause();
	kept = NULL;
	return unused;
}

static void use_every_kind(void)
{
	reserve_block();
	fill_block();
	reserve_mapping();
	char *arena = fill_mapping(40 * MIB);
	munmap(arena + 8 * MIB, 2 * MIB);
	replace_part(arena + 16 * MIB);
	madvise(arena + 24 * MIB, 5 * MIB, MADV_DONTNEED);
	munmap(arena + 1, MIB); /* fails */
	move(map_to_move());
	raise_break();
	sbrk(-(intptr_t)MIB);
	map_file();
	map_by_number();
	pthread_t thread;
	pthread_barrier_init(&stack_is_full, NULL, 2);
	pthread_create(&thread, NULL, use_stack, NULL);
	pthread_barrier_wait(&stack_is_full);
}

static APART void *fill_small(void)
{
	return FILLED(malloc(1000), 1000);
}

/* Frees nine in ten of 40 MB of blocks, and then needs memory that fits in none of the holes. */
static void fragment(void)
{
	static void *blocks[40000];
	for (size_t i = 0; i < 40000; i++)
		blocks[i] = fill_small();
	for (size_t i = 0; i < 40000; i++)
		if (i % 10 != 9)
			free(blocks[i]);
	fill_block();
}

/* The threads are given the addresses that the others have just unmapped. */
static APART void *churn(void *unused)
{
	for (int i = 0; i < 5000; i++) {
		void *pages = MAP(NULL, 1 << 16, ANONYMOUS);
		if (i % 100)
			munmap(pages, 1 << 16);
	}
	return unused;
}

static void race(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, churn, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";
	if (!strcmp(mode, "kinds"))
		use_every_kind();
	if (!strcmp(mode, "fragment"))
		fragment();
	if (!strcmp(mode, "race"))
		race();
	if (!strcmp(mode, "block"))
		fill_block();
	if (!strcmp(mode, "map"))
		fill_mapping(strtoul(words[2], NULL, 10) * MIB);
	if (!strcmp(mode, "creep")) {
		fill_mapping(32 * MIB - MIB / 4);
		await_account();
		fill_mapping(MIB / 4);
	}
	if (!strcmp(mode, "passing") || !strcmp(mode, "serve")) {
		char *arena = fill_mapping(48 * MIB);
		await_account();
		munmap(arena, 48 * MIB);
		fill_block();
	}
	if (!strcmp(mode, "serve") && !close(creat("ready", 0600)))
		sleep(30);
	if (!strcmp(mode, "kinds") || !strcmp(mode, "fragment"))
		hold();
	return 0;
}
