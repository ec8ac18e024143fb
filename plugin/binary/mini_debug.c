#include "binary/mini_debug.h"

#include <gelf.h>
#include <lzma.h>

/* Past these a size is damage, and no reason to run out of memory. */
#define BEST_RATIO 256
#define DECODER_MEMORY (UINT64_C(1) << 28)

struct cb_error *cb_binary_load_mini_debug(struct cb_binary *binary)
{
	const struct cb_range packed = binary->mini_debug.section;
	if (binary->mini_debug.elf || !packed.size || packed.start > binary->size ||
	    packed.size > binary->size - packed.start)
		return NULL;
	lzma_ret result = LZMA_BUF_ERROR;
	for (size_t ratio = 16; result == LZMA_BUF_ERROR && ratio <= BEST_RATIO; ratio *= 4) {
		free(binary->mini_debug.image);
		if (!(binary->mini_debug.image = malloc(ratio * packed.size)))
			return &cb_no_memory;
		size_t read = 0, size = 0;
		result = lzma_stream_buffer_decode(
			&(uint64_t){ DECODER_MEMORY }, 0, NULL, binary->image + packed.start, &read,
			packed.size, binary->mini_debug.image, &size, ratio * packed.size);
		if (result == LZMA_OK)
			binary->mini_debug.elf = elf_memory(binary->mini_debug.image, size);
	}
	return result == LZMA_MEM_ERROR ? &cb_no_memory : NULL;
}
