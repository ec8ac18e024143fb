#include "callblame/binary_cache.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <xxhash.h>

#include "binary/debug_info.h"
#include "binary/preload.h"

#define LOADED_PROGRAMS 2
/* A binary that was loaded this often stays loaded, so that there is no thrashing. */
#define MOST_LOADS 8
/* The spool takes at most this fraction of what is free, since the program may need the disk. */
#define DISK_SHARE 4

struct cb_spool_mapping {
	uint8_t *start;
	uint64_t offset, size;
};

void cb_binary_cache_start_copying(struct cb_binary_cache *cache)
{
	/* /tmp comes last because it is often a tmpfs. */
	const char *const folders[] = { getenv("TMPDIR"), "/var/tmp", "/tmp" };
	for (size_t i = !folders[0]; i < CB_COUNT(folders) && !cache->has_spool; i++) {
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%s/callblame-XXXXXX", folders[i]);
		cache->spool.fd = mkostemp(path, O_CLOEXEC);
		cache->has_spool = cache->spool.fd >= 0 && !unlink(path);
	}
	cache->copying = cache->has_spool;
}

/* Returns the address of the next `size` bytes of the spool, or NULL if there is no room. */
static uint8_t *map_next(struct cb_spool *spool, uint64_t size)
{
	struct rlimit limit; /* a write past it raises SIGXFSZ */
	struct statvfs disk;
	if (getrlimit(RLIMIT_FSIZE, &limit) || fstatvfs(spool->fd, &disk) ||
	    spool->size + size > MIN(limit.rlim_cur, disk.f_bavail * disk.f_frsize / DISK_SHARE))
		return NULL;
	CB_EACH (mapping, &spool->mappings)
		if (spool->size + size <= mapping->offset + mapping->size)
			return mapping->start + (spool->size - mapping->offset);
	struct cb_spool_mapping next = { .offset = spool->size, .size = MAX(size, spool->size) };
	if (CB_RESERVE(&spool->mappings, spool->mappings.count + 1))
		return NULL;
	next.start = mmap(NULL, next.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
			  spool->fd, (off_t)next.offset);
	if (next.start == MAP_FAILED)
		return NULL;
	spool->mappings.items[spool->mappings.count++] = next;
	return next.start;
}

/* Writes a file past the end of the spool, and mixes its bytes into *hash. NULL if that fails. */
static uint8_t *copy_file(struct cb_spool *spool, const char *path, size_t size, uint64_t *hash)
{
	char chunk[1 << 16];
	CB_AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	uint8_t *image = fd < 0 ? NULL : map_next(spool, size);
	for (size_t done = 0, length; image && done < size; done += length) {
		length = MIN(sizeof(chunk), size - done);
		if (cb_read_at(fd, chunk, length, done) != (ssize_t)length ||
		    pwrite(spool->fd, chunk, length, (off_t)(spool->size + done)) !=
			    (ssize_t)length)
			return NULL;
		*hash = XXH3_64bits_withSeed(chunk, length, *hash);
	}
	return image;
}

void cb_binary_overlay_copy(const struct cb_binary *binary, void *mapping)
{
	if (binary->copied && !((uintptr_t)mapping % (uintptr_t)getpagesize()))
		(void)mmap(mapping, binary->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
			   binary->cache->spool.fd, (off_t)binary->spool_offset);
}

/* Parses `image` if there is one, and else opens `path`. */
static struct cb_error *add(struct cb_binary_cache *cache, const char *path, const void *image,
			    size_t size, struct cb_binary **ret)
{
	CB_TRY(CB_RESERVE(&cache->binaries, cache->binaries.count + 1));
	CB_SCOPED(cb_binary, binary);
	CB_TRY(image ? cb_binary_parse(&binary, path, image, size) : cb_binary_open(&binary, path));
	if (!(*ret = malloc(sizeof(binary))))
		return &cb_no_memory;
	binary.cache = cache;
	**ret = binary;
	binary = (struct cb_binary){ 0 };
	cache->binaries.items[cache->binaries.count++] = *ret;
	return NULL;
}

/* Leaves *ret alone if no copy can be made. The same bytes at the same path share one. */
static struct cb_error *add_copy(struct cb_binary_cache *cache, const char *path, size_t size,
				 struct cb_binary **ret)
{
	struct cb_binary **slot;
	uint64_t hash = XXH3_64bits(path, strlen(path));
	uint8_t *image = copy_file(&cache->spool, path, size, &hash);
	if (!image)
		return NULL;
	CB_TRY(CB_KEYED_GET(&cache->slots, &hash, sizeof(hash), &slot));
	if (!*slot) {
		uint64_t offset = cache->spool.size;
		cache->spool.size += roundup(size, (size_t)getpagesize());
		CB_TRY(add(cache, path, image, size, slot));
		(*slot)->copied = true;
		(*slot)->spool_offset = offset;
	}
	*ret = *slot;
	return NULL;
}

/* Package managers replace their files, and do not overwrite them. */
static bool is_installed(const char *path)
{
	char real[PATH_MAX];
	return realpath(path, real) && cb_starts_with(real, "/usr/") &&
	       !cb_starts_with(real, "/usr/src/");
}

struct cb_error *cb_binary_cache_open(struct cb_binary_cache *cache, const char *path,
				      struct cb_binary **ret)
{
	struct stat status;
	*ret = NULL;
	if (stat(path, &status))
		return cb_error_os(errno, "cannot open %s", path);
	/* A recording may name a device, and opening one can have side effects. */
	if (!S_ISREG(status.st_mode))
		return cb_error_os(ENOEXEC, "cannot read %s", path);
	/* A copy does not pin its inode, which another file can then get with the same mtime. */
	const struct {
		struct cb_file_version version;
		struct timespec changed;
	} key = { cb_file_version(&status), cache->copying ? status.st_ctim : status.st_mtim };
	struct cb_binary **slot;
	CB_TRY(CB_KEYED_GET(&cache->slots, &key, sizeof(key), &slot));
	if (!*slot && cache->copying && !is_installed(path))
		CB_TRY(add_copy(cache, path, (size_t)status.st_size, slot));
	if (!*slot)
		CB_TRY(add(cache, path, NULL, 0, slot));
	CB_TRY(cb_preload_claim(cache->preload, *slot));
	*ret = *slot;
	(*ret)->version = key.version;
	return NULL;
}

struct cb_error *cb_binary_cache_vdso(struct cb_binary_cache *cache, struct cb_binary **ret)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-int-to-ptr)
	if (!image || image->e_ident[EI_CLASS] != ELFCLASS64)
		return cb_error_new("there is no vDSO");
	struct cb_binary **slot;
	CB_TRY(CB_KEYED_GET(&cache->slots, "", 0, &slot));
	if (!*slot)
		CB_TRY(add(cache, NULL, image,
			   image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, slot));
	*ret = *slot;
	return NULL;
}

static void evict(struct cb_binary *binary)
{
	binary->queued = false;
	binary->evictions += binary->symbols_loaded || cb_binary_dwarf(binary);
	for (; binary && binary->copied; binary = binary->debug) {
		cb_binary_unload(binary);
		madvise((void *)binary->image, binary->size, MADV_DONTNEED);
	}
}

/* First in, first out. A stack has only one program on it, but may have any number of libraries. */
void cb_binary_touch(struct cb_binary *binary)
{
	if (!binary || !binary->copied || binary->queued || binary->evictions == MOST_LOADS)
		return;
	bool program = binary->interpreter || binary->fixed;
	struct cb_binary_queue *queue =
		program ? &binary->cache->programs : &binary->cache->libraries;
	struct cb_binary **slot =
		&queue->items[queue->next++ % (program ? LOADED_PROGRAMS : CB_COUNT(queue->items))];
	if (*slot)
		evict(*slot);
	*slot = binary;
	binary->queued = true;
}

void cb_binary_cache_deinit(struct cb_binary_cache *cache)
{
	cb_preload_destroy(cache->preload);
	CB_EACH (binary, &cache->binaries) {
		cb_binary_deinit(*binary);
		free(*binary);
	}
	CB_EACH (mapping, &cache->spool.mappings)
		munmap(mapping->start, mapping->size);
	if (cache->has_spool)
		close(cache->spool.fd);
	free(cache->spool.mappings.items);
	free(cache->binaries.items);
	CB_KEYED_DEINIT(&cache->slots);
}
