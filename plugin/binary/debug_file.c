/* libdwfl's own search would load libdebuginfod and curl at every miss, with or without a server,
 * and that takes longer than most runs. */
#include "binary/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <zlib.h>

#define VDSO "[vdso]"
#define DEBUG_ROOT "/usr/lib/debug"

/* perf pads a short id with zeros, and a cb_binary cuts a long one. */
bool cb_binary_is_build(const struct cb_binary *binary, const char *build_id)
{
	size_t length = strlen(binary->build_id);
	if (!*build_id)
		return true;
	if (!length || strncmp(build_id, binary->build_id, length))
		return false;
	return length == sizeof(binary->build_id) - 1 ||
	       !build_id[length + strspn(build_id + length, "0")];
}

/* The id may come from an input, and it goes into paths and URLs. */
static bool is_build_id(const char *text)
{
	return strlen(text) > 2 && !text[strspn(text, "0123456789abcdef")];
}

bool cb_may_download(void)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	return servers && *servers;
}

/* Returns the new path of a download, or NULL. `request` names a function of libdebuginfod. */
static char *download(const char *request, const char *build_id)
{
	void *library = cb_may_download() ? dlopen("libdebuginfod.so.1", RTLD_LAZY) : NULL;
	if (!library)
		return NULL;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	int (*find)(void *, const char *, int, char **) = dlsym(library, request);
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *client = begin && find && end ? begin() : NULL;
	if (!client)
		return NULL;
	char *path = NULL;
	CB_AUTO_FD int fd = find(client, build_id, 0, &path);
	end(client);
	return fd < 0 ? NULL : path;
}

static struct cb_error *find_installed(const char *build_id, char **ret)
{
	*ret = NULL;
	char *path;
	if (!is_build_id(build_id))
		return NULL;
	if (asprintf(&path, DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id, build_id + 2) < 0)
		return &cb_no_memory;
	if (access(path, R_OK))
		free(path);
	else
		*ret = path;
	return NULL;
}

struct cb_error *cb_find_debug_file(const char *build_id, char **ret)
{
	CB_TRY(find_installed(build_id, ret));
	if (!*ret && is_build_id(build_id))
		*ret = download("debuginfod_find_debuginfo", build_id);
	return NULL;
}

/* A file that cannot be read is only one that is not there. */
static struct cb_error *unless_absent(struct cb_error *err)
{
	if (err && err->os_code == ENOMEM)
		return err;
	cb_error_free(err);
	return NULL;
}

/* Without a build id, the debug link's checksum shows whether the two belong together. */
static struct cb_error *try_debug_file(struct cb_binary *binary, const char *path, uint32_t crc)
{
	if (binary->debug || !path || cb_same_file(path, binary->path))
		return NULL;
	struct cb_binary *debug;
	struct cb_error *err = cb_binary_cache_open(binary->cache, path, &debug);
	if (!err && (*binary->build_id ? cb_binary_is_build(debug, binary->build_id)
				       : crc32_z(0, debug->image, debug->size) == crc))
		binary->debug = debug;
	return unless_absent(err);
}

static struct cb_error *follow_debug_link(struct cb_binary *binary)
{
	static const struct {
		const char *root, *folder;
	} places[] = { { "", "" }, { "", "/.debug" }, { DEBUG_ROOT, "" } };
	GElf_Word crc;
	const char *name = dwelf_elf_gnu_debuglink(binary->elf, &crc);
	CB_AUTO_FREE char *real = name ? realpath(binary->path, NULL) : NULL;
	/* The file itself may be gone. */
	if (name && !real && errno == ENOENT && *binary->path == '/')
		real = strdup(binary->path);
	if (name && !real && errno == ENOMEM)
		return &cb_no_memory;
	for (size_t i = 0; real && i < CB_COUNT(places); i++) {
		CB_SCOPED(cb_buf, path);
		cb_buf_printf(&path, "%s%.*s%s/%s", places[i].root,
			      (int)(strrchr(real, '/') - real), real, places[i].folder, name);
		CB_TRY(cb_buf_check(&path));
		CB_TRY(try_debug_file(binary, path.data, crc));
	}
	return NULL;
}

struct cb_error *cb_binary_load_debug_file(struct cb_binary *binary)
{
	if (binary->debug_loaded || !binary->path || !binary->cache)
		return NULL;
	binary->debug_loaded = true;
	CB_AUTO_FREE char *installed = NULL;
	CB_TRY(find_installed(binary->build_id, &installed));
	CB_TRY(try_debug_file(binary, installed, 0));
	if (!binary->debug)
		CB_TRY(follow_debug_link(binary));
	if (binary->debug || !is_build_id(binary->build_id))
		return NULL;
	CB_AUTO_FREE char *fetched = download("debuginfod_find_debuginfo", binary->build_id);
	return try_debug_file(binary, fetched, 0);
}

struct cb_error *cb_try_build(struct cb_binary_cache *cache, const char *path, const char *build_id,
			      struct cb_binary **ret)
{
	struct cb_binary *binary;
	if (*ret || !path)
		return NULL;
	struct cb_error *err = strcmp(path, VDSO) ? cb_binary_cache_open(cache, path, &binary)
						  : cb_binary_cache_vdso(cache, &binary);
	if (!err && cb_binary_is_build(binary, build_id))
		*ret = binary;
	return unless_absent(err);
}

void cb_perf_cache_folder(struct cb_buf *buf)
{
	const char *given = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (given)
		cb_buf_puts(buf, given);
	else
		cb_buf_printf(buf, "%s/.debug", home ? home : "");
}

struct cb_error *cb_find_build(struct cb_binary_cache *cache, const char *path,
			       const char *build_id, struct cb_binary **ret)
{
	*ret = NULL;
	if (!path || (*path != '/' && strcmp(path, VDSO) != 0))
		return NULL;
	CB_TRY(cb_try_build(cache, path, build_id, ret));
	if (!is_build_id(build_id))
		return NULL;
	/* The file may have been stripped since perf copied it. */
	if (!*ret || (*ret)->stripped) {
		struct cb_binary *copy = NULL;
		CB_SCOPED(cb_buf, cached);
		cb_perf_cache_folder(&cached);
		cb_buf_printf(&cached, "/.build-id/%.2s/%s/%s", build_id, build_id + 2,
			      *path == '/' ? "elf" : "vdso");
		CB_TRY(cb_buf_check(&cached));
		CB_TRY(cb_try_build(cache, cached.data, build_id, &copy));
		if (copy && (!*ret || !copy->stripped))
			*ret = copy;
	}
	CB_AUTO_FREE char *fetched = *ret ? NULL : download("debuginfod_find_executable", build_id);
	return cb_try_build(cache, fetched, build_id, ret);
}
