/* The patch planner, on functions written by hand and on seeded random ones. Each plan is applied
 * and run, and must do what the original code does. */

#include "tests/unit/test.h"
#include <sys/mman.h>

#include "binary/patch.h"
#include "recorder/x86_64/machine.h"

#define SEEDS 4000
#define FUNCTIONS 8
#define MOST_STEPS 6
#define BYTES(text) text, sizeof(text) - 1

/* Addresses in the module, and after it. */
enum { TEXT = 0x100, VARIABLE = 0x1000, EXITS = 0x1100, POINTERS = 0x1200, MODULE_SIZE = 0x1300 };
enum { HANDLER = 0x1800, PLAN = 0x2000, MEMORY_SIZE = 0x4000 };

struct module {
	uint8_t image[MODULE_SIZE];
	uint32_t end; /* of the text so far */
	struct cb_symbol symbols[FUNCTIONS];
	struct cb_segment segment;
	struct cb_binary binary;
	bool patched[FUNCTIONS];
};

static void put(struct module *module, const void *bytes, size_t size)
{
	memcpy(module->image + module->end, bytes, size);
	module->end += (uint32_t)size;
}

static void start_module(struct module *module)
{
	*module = (struct module){ .end = TEXT };
	module->segment = (struct cb_segment){ 0, MODULE_SIZE, 0, MODULE_SIZE, .executable = true };
	module->binary = (struct cb_binary){ .image = module->image,
					     .size = MODULE_SIZE,
					     .arch = &cb_x86_64,
					     .segments = { &module->segment, 1, 1 },
					     .functions = { module->symbols, 0, FUNCTIONS } };
}

/* Gives a symbol to the text from `start` on. */
static void end_function(struct module *module, uint32_t start, bool padded)
{
	module->symbols[module->binary.functions.count++] =
		(struct cb_symbol){ "f", start, .size = module->end - start };
	while (padded && module->end % 16)
		put(module, BYTES("\xcc"));
}

static void try_patch(struct module *module, struct cb_patcher *patcher, unsigned function)
{
	const struct cb_symbol *symbol = &module->symbols[function];
	const struct cb_patcher before = *patcher;
	uint8_t code[MEMORY_SIZE - PLAN];
	if (before.code.length)
		memcpy(code, before.code.data, before.code.length);
	patcher->binary = &module->binary;
	assert_null(cb_patch_function(patcher, (struct cb_range){ symbol->address, symbol->size },
				      &(struct cb_hook){ .key = function },
				      &module->patched[function]));
	assert_in_range(patcher->code.length, 0, sizeof(code));
	assert_memory_equal(code, cb_buf_text(&patcher->code), before.code.length);
	if (module->patched[function])
		return;
	assert_int_equal(patcher->code.length, before.code.length);
	assert_int_equal(patcher->fixups.count, before.fixups.count);
	assert_int_equal(patcher->edits.count, before.edits.count);
	assert_int_equal(patcher->taken.count, before.taken.count);
}

/* `edits` has the offset and length of each, in the order in which they are planned. */
static const struct {
	const char *name, *bytes;
	size_t size;
	bool padded;
	const char *edits;
} cases[] = {
	{ "a push stays for uprobes", BYTES("\x55\x48\x89\xe5\xff\xc7\x5d\xc3"), false, "1+5" },
	{ "endbr64 stays", BYTES("\xf3\x0f\x1e\xfa\xb8\1\0\0\0\xc3"), false, "4+5" },
	{ "what cannot be undone moves", BYTES("\xff\xc7\xff\xc7\xff\xc7\xc3"), false, "0+5" },
	{ "a tiny function grows into its padding", BYTES("\xc3"), true, "0+5" },
	{ "one byte with no padding is too little", BYTES("\xc3"), false, "" },
	{ "padding that code runs into is not free", BYTES("\x90"), true, "" },
	{ "a system call never moves", BYTES("\x0f\x05\xff\xc7\xff\xc7\xc3"), true, "" },
	{ "nor does jrcxz, which has no long form", BYTES("\xe3\x04\xff\xc7\xff\xc7\xc3"), true,
	  "" },
	{ "nor a call by way of SP", BYTES("\xff\x54\x24\x08\xff\xc7\xc3"), true, "" },
	{ "nor an invalid instruction", BYTES("\x06\xff\xc7\xff\xc7\xc3"), true, "" },
	{ "a call returns past a short jump to an island", BYTES("\xff\xd2\xff\xc7\xff\xc7\xc3"),
	  true, "7+5 0+2" },
	{ "a near loop is led to the copy",
	  BYTES("\xff\xc7\xff\xc7\xff\xce\x0f\x8f\xf4\xff\xff\xff\xc3"), false, "0+5 8+4" },
	{ "a short loop goes by an island", BYTES("\xff\xc7\xff\xc7\xff\xce\x7f\xf8\xc3"), true,
	  "0+5 9+5 7+1" },
	{ "a loop into the middle of an instruction is refused",
	  BYTES("\xb8\x90\x90\x90\x90\xff\xce\x7f\xf8\xc3"), true, "" },
};

TEST(each_beginning_gets_its_edits)
{
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		struct module module;
		CB_SCOPED(cb_patcher, patcher);
		CB_SCOPED(cb_buf, edits);
		start_module(&module);
		put(&module, cases[i].bytes, cases[i].size);
		end_function(&module, TEXT, cases[i].padded);
		try_patch(&module, &patcher, 0);
		CB_EACH (edit, &patcher.edits)
			cb_buf_printf(&edits, "%s%d+%d", edits.length ? " " : "",
				      (int)edit->address - TEXT, edit->length);
		if (strcmp(cb_buf_text(&edits), cases[i].edits) != 0)
			fail_msg("%s: got \"%s\"", cases[i].name, cb_buf_text(&edits));
		assert_int_equal(module.patched[0], *cases[i].edits != '\0');
	}
}

TEST(code_of_an_unknown_architecture_is_refused)
{
	struct module module;
	CB_SCOPED(cb_patcher, patcher);
	start_module(&module);
	put(&module, cases->bytes, cases->size);
	end_function(&module, TEXT, true);
	module.binary.arch = NULL;
	try_patch(&module, &patcher, 0);
	assert_false(module.patched[0]);
}

static uint64_t random_state;

static unsigned below(unsigned bound)
{
	random_state += UINT64_C(0x632be59bd9b4e019);
	return (unsigned)(cb_mix(cb_mix(random_state)) % bound);
}

/* The random functions mix all that they do into edi. Each loop uses up esi, and each calls only
 * those after it, so they end. The last mixes in its return address, and rdx points to it. */
struct generator {
	struct module *module;
	unsigned function;
	struct outline {
		uint32_t start, labels[MOST_STEPS + 1]; /* of each step, then of the end */
		unsigned steps;
		bool framed;
		bool counts_exits; /* and is entered only at its start, so they equal its calls */
	} outlines[FUNCTIONS];
	struct link {
		uint32_t end, width;
		const uint32_t *target;
	} links[FUNCTIONS * (MOST_STEPS + 1)];
	size_t link_count;
};

/* An opcode and a distance, which is filled in once all labels are known. */
static void put_branch(struct generator *generator, const char *opcode, uint32_t width,
		       const uint32_t *target)
{
	put(generator->module, opcode, strlen(opcode));
	generator->module->end += width;
	generator->links[generator->link_count++] =
		(struct link){ generator->module->end, width, target };
}

/* An instruction with a rip-relative operand, which an immediate may follow. */
static void put_relative(struct module *module, const char *opcode, uint32_t target,
			 const char *immediate)
{
	put(module, opcode, strlen(opcode));
	put(module, &(uint32_t){ target - module->end - 4 - (uint32_t)strlen(immediate) }, 4);
	put(module, immediate, strlen(immediate));
}

static unsigned any_callee(const struct generator *generator)
{
	return generator->function + 1 + below(FUNCTIONS - generator->function - 1);
}

static void put_step(struct generator *generator, const struct outline *own, unsigned step)
{
	static const char *const plain[] = {
		"\x90",			    /* nop */
		"\xd1\xc7",		    /* rol %edi */
		"\x6b\xff\x21",		    /* imul $33, %edi */
		"\x48\x89\xf8\x01\xc7",	    /* mov %rdi, %rax; add %eax, %edi */
		"\x39\xf7\x83\xd7\x05",	    /* cmp %esi, %edi; adc $5, %edi */
		"\xff\xd2",		    /* call *%rdx */
		"\x89\xf9\xe3\x02\xff\xc7", /* mov %edi, %ecx; jrcxz 1f; inc %edi; 1: */
	};
	struct module *module = generator->module;
	const char *bytes = plain[below(CB_COUNT(plain))];
	const bool near = below(2);
	switch (below(10)) {
	case 0: /* add VARIABLE, %edi */
		put_relative(module, "\x03\x3d", VARIABLE, "");
		break;
	case 1: /* addl $7, VARIABLE */
		put_relative(module, "\x83\x05", VARIABLE, "\x07");
		break;
	case 2: /* test %edi, %edi; jp FORWARD */
		put(module, BYTES("\x85\xff"));
		put_branch(generator, near ? "\x0f\x8a" : "\x7a", near ? 4 : 1,
			   &own->labels[step + 1 + below(own->steps - step)]);
		break;
	case 3: /* jmp FORWARD */
		put_branch(generator, near ? "\xe9" : "\xeb", near ? 4 : 1, &own->labels[step + 1]);
		break;
	case 4:
	case 5: /* dec %esi; jg BACK */
		put(module, BYTES("\xff\xce"));
		put_branch(generator, near ? "\x0f\x8f" : "\x7f", near ? 4 : 1,
			   &own->labels[below(step + 1)]);
		break;
	case 6: /* call, directly or through a pointer */
		if (near)
			put_branch(generator, "\xe8", 4,
				   &generator->outlines[any_callee(generator)].start);
		else
			put_relative(module, "\xff\x15", POINTERS + 8 * any_callee(generator), "");
		break;
	default:
		put(module, bytes, strlen(bytes));
	}
}

/* A return, a tail call, or a jump into a function whose code it shares, as mempcpy does. */
static void put_exit(struct generator *generator)
{
	unsigned callee = any_callee(generator);
	struct outline *other = &generator->outlines[callee];
	const uint32_t *target = &other->start;
	const bool next = callee == generator->function + 1;
	switch (below(6)) {
	case 0:
		put_relative(generator->module, "\xff\x25", POINTERS + 8 * callee, "");
		break;
	case 1:
		if (other->steps && !other->framed) {
			other->counts_exits = false;
			target = &other->labels[1];
		}
		__attribute__((fallthrough));
	case 2:
		put_branch(generator, next ? "\xeb" : "\xe9", next ? 1 : 4, target);
		break;
	default:
		put(generator->module, BYTES("\xc3"));
	}
}

static void put_function(struct generator *generator, struct outline *own)
{
	struct module *module = generator->module;
	const bool pushes = below(2);
	if (!below(4))
		put(module, BYTES("\xf3\x0f\x1e\xfa")); /* endbr64 */
	if (own->framed)				/* push %rbx, or sub $8, %rsp */
		put(module, pushes ? "\x53" : "\x48\x83\xec\x08", pushes ? 1 : 4);
	for (unsigned step = 0; step < own->steps; step++) {
		own->labels[step] = module->end;
		put_step(generator, own, step);
	}
	own->labels[own->steps] = module->end;
	if (own->framed)
		put(module, pushes ? "\x5b" : "\x48\x83\xc4\x08", pushes ? 1 : 4);
	if (own->counts_exits) /* incq */
		put_relative(module, "\x48\xff\x05", EXITS + 8 * generator->function, "");
	put_exit(generator);
}

static void generate(struct generator *generator, struct module *module)
{
	const bool padded = below(2);
	*generator = (struct generator){ .module = module };
	start_module(module);
	for (struct outline *own = generator->outlines; own < generator->outlines + FUNCTIONS - 1;
	     own++) {
		own->steps = below(MOST_STEPS + 1);
		own->framed = !below(3);
		own->counts_exits = below(2);
	}
	for (; generator->function < FUNCTIONS; generator->function++) {
		struct outline *own = &generator->outlines[generator->function];
		own->start = module->end;
		if (generator->function < FUNCTIONS - 1)
			put_function(generator, own);
		else
			put(module, BYTES("\x03\x3c\x24\xc3")); /* add (%rsp), %edi; ret */
		end_function(module, own->start, padded);
	}
	for (struct link *link = generator->links; link < generator->links + generator->link_count;
	     link++)
		memcpy(module->image + link->end - link->width,
		       &(uint32_t){ *link->target - link->end }, link->width);
}

static void add_to(uint8_t *field, size_t size, uint64_t amount)
{
	uint64_t value = 0;
	memcpy(&value, field, size);
	memcpy(field, &(uint64_t){ value + amount }, size);
}

static void load(uint8_t *memory, const struct module *module)
{
	memcpy(memory, module->image, MODULE_SIZE);
	for (size_t i = 0; i < FUNCTIONS; i++)
		add_to(memory + POINTERS + 8 * i, 8,
		       (uintptr_t)memory + module->symbols[i].address);
}

/* Does what the recorder does with a plan. The handler counts in the array at r8, by key. */
static void apply(uint8_t *memory, const struct cb_patcher *patcher)
{
	enum {
		KEY = 256 - CB_STUB_CALL_END - sizeof(struct cb_hook) +
		      offsetof(struct cb_hook, key)
	};
	static const uint8_t handler[] = {
		0x4c, 0x8b, 0x1c, 0x24, /* mov (%rsp), %r11 */
		0x4d, 0x8b, 0x5b, KEY,	/* mov KEY(%r11), %r11 */
		0x4b, 0xff, 0x04, 0xd8, /* incq (%r8,%r11,8) */
		0x39, 0xc0, 0xc3,	/* cmp %eax, %eax; ret */
	};
	memcpy(memory + HANDLER, handler, sizeof(handler));
	memcpy(memory + PLAN, cb_buf_text(&patcher->code), patcher->code.length);
	add_to(memory + PLAN, 8, (uintptr_t)memory + HANDLER);
	CB_EACH (fixup, &patcher->fixups) {
		if (fixup->kind == CB_FIX_ADDRESS)
			add_to(memory + PLAN + fixup->offset, 8, (uintptr_t)memory);
		else
			add_to(memory + PLAN + fixup->offset, 4, -(uint64_t)PLAN);
	}
	CB_EACH (edit, &patcher->edits) {
		/* This also shows that no edit overwrites another. */
		assert_memory_equal(memory + edit->address, edit->before, edit->length);
		memcpy(memory + edit->address, edit->after, edit->length);
		if (edit->leads_to_code)
			add_to(memory + edit->address + edit->length - 4, 4, PLAN);
	}
}

struct outcome {
	uint64_t mixed, fuel, variable, exits[FUNCTIONS];
	uint64_t hits[FUNCTIONS];
};

/* Not inlined, since the return address is part of the outcome. */
static __attribute__((noinline)) void execute(uint8_t *memory, const struct module *module,
					      unsigned function, struct outcome *ret)
{
	*ret = (struct outcome){ .mixed = function, .fuel = 5 };
	memset(memory + VARIABLE, 0, POINTERS - VARIABLE);
#ifdef __x86_64__
	/* The call goes below the red zone. */
	__asm__ volatile(
		"mov %[hits], %%r8; sub $128, %%rsp; call *%[function]; add $128, %%rsp"
		: "+D"(ret->mixed), "+S"(ret->fuel)
		: [function] "r"(memory + module->symbols[function].address), [hits] "r"(ret->hits),
		  "d"(memory + module->symbols[FUNCTIONS - 1].address)
		: "rax", "rcx", "r8", "r11", "cc", "memory");
#else
	(void)module;
	skip();
#endif
	memcpy(&ret->variable, memory + VARIABLE, sizeof(ret->variable));
	memcpy(ret->exits, memory + EXITS, sizeof(ret->exits));
}

static void check_seed(uint8_t *memory, unsigned seed, size_t *tried, size_t *patched)
{
	struct module module;
	struct generator generator;
	struct outcome original[FUNCTIONS], got;
	CB_SCOPED(cb_patcher, patcher);
	random_state = seed;
	generate(&generator, &module);
	load(memory, &module);
	for (unsigned function = 0; function < FUNCTIONS; function++)
		execute(memory, &module, function, &original[function]);

	/* Some of the functions, in any order: 3 has no factor in common with FUNCTIONS. */
	for (unsigned left = 1 + below(FUNCTIONS), at = below(FUNCTIONS); left--;
	     at = (at + 3) % FUNCTIONS) {
		try_patch(&module, &patcher, at);
		*tried += 1;
		*patched += module.patched[at];
	}
	apply(memory, &patcher);

	for (unsigned function = 0; function < FUNCTIONS; function++) {
		execute(memory, &module, function, &got);
		if (memcmp(&got, &original[function], offsetof(struct outcome, hits)) != 0)
			fail_msg("seed %u: function %u does something else", seed, function);
		for (unsigned callee = function; callee < FUNCTIONS; callee++) {
			uint64_t calls = callee == function ? 1 : got.exits[callee];
			if ((callee == function || generator.outlines[callee].counts_exits) &&
			    got.hits[callee] != (module.patched[callee] ? calls : 0))
				fail_msg("seed %u: function %u miscounts %u", seed, function,
					 callee);
		}
	}
}

TEST(patched_code_does_the_same_and_counts_each_call_once)
{
	uint8_t *memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	size_t tried = 0, patched = 0;
	for (unsigned seed = 0; seed < SEEDS; seed++)
		check_seed(memory, seed, &tried, &patched);
	munmap(memory, MEMORY_SIZE);
	/* A planner that refused them all would pass the rest. */
	assert_in_range(100 * patched / tried, 85, 99);
}
