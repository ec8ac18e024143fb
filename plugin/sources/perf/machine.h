/* The recorded machine at one moment: its threads' names, and what each process has mapped. */
#ifndef CALLBLAME_PERF_MACHINE_H
#define CALLBLAME_PERF_MACHINE_H

#include "sources/perf/header.h"
#include "sources/perf/mappings.h"
#include "sources/perf/symbol_list.h"

/* The id that a rebuilt file gets. */
extern const struct cb_build_id cb_no_such_build;

struct cb_mapped_file {
	const char *path;
	struct cb_build_id build_id;
	enum { CB_MAPPED_ELF, CB_MAPPED_JIT, CB_MAPPED_KERNEL, CB_MAPPED_BPF } kind;
	dev_t device; /* that it was on, or 0 */
	bool loaded;  /* it was mapped during the recording, and not before */
	bool rebuilt; /* since the recording, which has no id for it */
	enum { CB_NOT_SOUGHT, CB_AT_HAND, CB_MISSING } presence; /* for replay.h */
	bool symbols_read;
	struct cb_symbol_list symbols; /* of a JIT */
};

/* A thread. The first of a process also holds the mappings. */
struct cb_perf_thread {
	char command[16];
	struct cb_mappings mappings;
	uint64_t version;
	bool in_exec;
};

/* Zero, given the first three, is ready. */
struct cb_machine {
	const struct cb_recording *header;
	const char *build_id_cache; /* perf's folder of recorded files, or NULL */
	const char *kallsyms;	    /* the recording's own copy, or NULL */
	struct cb_map tids, paths;
	CB_ARRAY(struct cb_perf_thread) threads;
	CB_KEYED(struct cb_mapped_file) files;
	uint64_t versions;
	struct {
		struct cb_mappings mappings;
		struct cb_mapped_file *image;
		const char *anchor; /* a symbol, and where it was */
		uint64_t anchor_address, version;
		struct cb_symbol_list symbols;
	} kernel;
	/* The sample at hand. */
	struct {
		bool known;
		int32_t pid, tid;
		uint32_t process, thread;
	} current;
	struct cb_error *err; /* the first that a look-up had, which cannot return one */
};

/* Follows a record of a mapping, a name, a fork or an exec, and ignores any other. */
struct cb_error *cb_machine_apply(struct cb_machine *machine, const struct cb_raw_record *record);

/* The same for what no record tells of. mapping.file, which is NULL for data, is only a pattern:
 * it has the path, and the rest if that is known. */
struct cb_error *cb_machine_map(struct cb_machine *machine, uint32_t pid,
				struct cb_mapping mapping);
struct cb_error *cb_machine_name(struct cb_machine *machine, uint32_t tid, const char *command);

/* Gives a sample its command and its space, which last until the next call. */
struct cb_error *cb_machine_locate(struct cb_machine *machine, struct cb_perf_record *sample);

/* The code at an address of that sample, or NULL. */
const struct cb_mapping *cb_machine_mapping(const struct cb_machine *machine, uint64_t address);

void cb_machine_deinit(struct cb_machine *machine);

#endif
