/* Reads .eh_frame: how to find the caller's registers at an address.
 * It calls nothing and allocates nothing, so the recorder can use it inside any program. */
#ifndef CALLBLAME_BINARY_UNWIND_RULES_H
#define CALLBLAME_BINARY_UNWIND_RULES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An entry of the search table. Both fields count from `index_base`. */
struct cb_unwind_entry {
	int32_t function, description;
};

/* Addresses may be those of the file or of a process, so long as all are of one kind. */
struct cb_unwind_tables {
	const uint8_t *bytes; /* of the segment that holds the tables; nothing else is read */
	uint64_t address, size;
	const void *index; /* of cb_unwind_entry, by function; NULL if there is none */
	uint64_t index_base, index_count;
	const struct cb_unwind_abi *abi;
};

/* Given the segment, takes the index from the .eh_frame_hdr at an address. False if it has none. */
bool cb_unwind_use_header(struct cb_unwind_tables *tables, uint64_t header);

/* For a file with no such header: lists the .eh_frame from `start` to `end`, unsorted, counting
 * from `start`. Returns how many entries there are, which may be more than `capacity`. */
size_t cb_unwind_list(const struct cb_unwind_tables *tables, uint64_t start, uint64_t end,
		      struct cb_unwind_entry *entries, size_t capacity);

/* Finds the bounds of the function that holds an address. */
bool cb_unwind_function(const struct cb_unwind_tables *tables, uint64_t address, uint64_t *start,
			uint64_t *end);

/* The registers that unwinding follows. x86-64's have their DWARF numbers. arm64's x29, SP and PC
 * stand for BP, SP and IP, and its other preserved ones fill the gaps. */
enum cb_register {
	CB_REG_LINK = 0, /* x30 */
	CB_REG_BX = 3,
	CB_REG_BP = 6,
	CB_REG_SP = 7,
	CB_REG_R12 = 12,
	CB_REG_IP = 16,
	CB_REGISTERS,
	CB_REG_CFA = CB_REGISTERS, /* canonical frame address: the caller's SP before its call */
	CB_REG_UNDEFINED,	   /* as the rule for IP, it marks the outermost frame */
	CB_REG_UNSUPPORTED,
};

/* arm64 signs a return address, or tags a pointer, in the bits above these. */
#define CB_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)

struct cb_unwind_abi {
	uint8_t registers[32]; /* enum cb_register, by DWARF's number */
	uint32_t preserved;    /* a bit for each cb_register that a function keeps for its caller */
	/* A call leaves its return address in CB_REG_LINK, which the callee may sign and save
	 * anywhere in its frame. Otherwise it is pushed. */
	bool links;
};

extern const struct cb_unwind_abi cb_x86_64_unwind, cb_arm64_unwind;

/* A value is base + offset; with `load`, it is the word at that address, plus `addend`. */
struct cb_unwind_rule {
	uint8_t base; /* enum cb_register */
	bool load;
	int16_t addend;
	int32_t offset;
};

struct cb_unwind_rules {
	struct cb_unwind_rule cfa, registers[CB_REGISTERS];
	bool signal; /* the caller was interrupted: its IP is exact, not a return address */
	bool links;  /* as in cb_unwind_abi */
};

/* For a return address, ask for the address before it. False if the tables do not say. */
bool cb_unwind_rules_at(const struct cb_unwind_tables *tables, uint64_t address,
			struct cb_unwind_rules *ret);

/* The rules of a function that keeps a frame pointer, for code with no tables. */
void cb_unwind_assume_frame(const struct cb_unwind_abi *abi, struct cb_unwind_rules *ret);

/* Whether the rules say that the return address has not left CB_REG_LINK. */
static inline bool cb_unwind_is_leaf(const struct cb_unwind_rules *rules)
{
	const struct cb_unwind_rule *ip = &rules->registers[CB_REG_IP];
	return rules->links && ip->base == CB_REG_LINK && !ip->load;
}

struct cb_registers {
	uint64_t values[CB_REGISTERS + 1]; /* the last is room for the CFA */
	uint32_t known;			   /* a bit for each */
	/* A frame pointer led here, and on arm64 that tells only the least that SP can be. */
	bool loose_sp;
};

/* Reads a word of the stack. False if it cannot be read. */
typedef bool cb_stack_reader(void *context, uint64_t address, uint64_t *ret);

enum cb_unwind_result {
	CB_UNWOUND,	      /* the registers are now the caller's, with IP and SP known */
	CB_UNWIND_OUTERMOST,  /* there is no caller */
	CB_UNWIND_UNREADABLE, /* the return address lies where the reader cannot go */
	CB_UNWIND_STUCK,      /* the rules need what is not known, or do not lead up the stack */
};

/* A stack may switch, so on a damaged one the steps can go round: the caller bounds them. */
enum cb_unwind_result cb_unwind_step(const struct cb_unwind_rules *rules,
				     struct cb_registers *registers, cb_stack_reader *read,
				     void *context);

#endif
