/* Bytes as a person reads them. */
#ifndef CALLBLAME_BASE_SIZE_H
#define CALLBLAME_BASE_SIZE_H

#include "callblame/util.h"

/* Appends such as 12.3 KiB: exact below 1 KiB, and from there with one decimal. */
void cb_buf_size(struct cb_buf *buf, uint64_t bytes);

#endif
