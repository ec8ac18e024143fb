/* Unused: to be removed together with its last mention, in recorded.c. */
#define cb_copy_replaced_files(symboliser) NULL
