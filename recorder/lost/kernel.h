/* The pointers that the kernel keeps for the process, to hand them back later. */
#ifndef CALLBLAME_RECORDER_LOST_KERNEL_H
#define CALLBLAME_RECORDER_LOST_KERNEL_H

#include "recorder/lost/marks.h"

/* Follows those that the kernel shows. Any other result than CB_SCAN_DONE means that there may be
 * more. With `exiting` it takes the calling thread's pending signals, and changes nothing else. */
enum cb_scan_result cb_kernel_follow(struct cb_marks *marks, bool exiting);

#endif
