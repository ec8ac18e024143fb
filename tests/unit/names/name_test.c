#include <sys/resource.h>

#include "tests/unit/test.h"

#include "callblame/runtime.h"
#include "callblame/watch.h"

static struct cb_names names;

static const struct cb_name *name_of(const char *raw)
{
	const struct cb_name *name = NULL;
	assert_null(cb_names_get(&names, raw, strlen(raw), &name));
	return name;
}

TEST(every_spelling_gives_one_name)
{
	static const char *const cases[][3] = {
		{ "_ZN4ListIiE3putIcEEvT_", "List::put", "List<int>::put<char>" },
		{ "void List<int>::put<char>(char)", "List::put", "List<int>::put<char>" },
		{ "List<int>::put<char>", "List::put", "List<int>::put<char>" },
		{ "_Znwm@plt", "operator new" },
		{ "operator new[](unsigned long)@plt", "operator new[]" },
		{ "_Znwm@@GLIBCXX_3.4", "operator new" },
		{ "__GI___libc_malloc", "malloc" },
		{ "___asprintf", "asprintf" },
		{ "__libc_start_main", "__libc_start_main" },
		{ "parse.constprop.0.isra.0", "parse" },
		{ "parse.part.0.cold", "parse" },
		{ "_Z5parsei.cold", "parse" },
		{ "parse(int) [clone .isra.0] [clone .cold]", "parse" },
		{ "_ZN1AltERKS_", "A::operator<" },
		{ "bool operator< <int>(A<int> const&)", "operator<", "operator< <int>" },
		{ "A<B<int> >::operator<<(int) const", "A::operator<<", "A<B<int> >::operator<<" },
		{ "A<&B::operator> >::f()", "A::f", "A<&B::operator> >::f" },
		{ "A::operator->() const &", "A::operator->" },
		{ "A::operator()(int (*)(char))", "A::operator()" },
		{ "_ZNK4ListIiEcviEv", "List::operator int", "List<int>::operator int" },
		{ "_ZZ4hostvENKUliE_clEi", "host::{lambda}::operator()",
		  "host::{lambda(int)}::operator()" },
		{ "host::{lambda(int)#1}::operator()", "host::{lambda}::operator()",
		  "host::{lambda(int)}::operator()" },
		{ "_ZZ4mainENK3$_2clEv", "main::{lambda}::operator()" },
		{ "_RNCNvCs1_3app4mains_0B3_", "app::main::{closure}" },
		{ "<app::P as <[_]>::to_vec_in::Convert<u8>>::to_vec",
		  "<app::P as <[_]>::to_vec_in::Convert>::to_vec",
		  "<app::P as <[_]>::to_vec_in::Convert<u8>>::to_vec" },
		{ "_ZN12_GLOBAL__N_16hiddenEv", "(anonymous namespace)::hidden" },
		{ "_Z6taggedB5cxx11v", "tagged" },
		{ "_ZThn8_N1C1gEv", "C::g" },
		{ "_Z1fIiEPFviET_", "f", "f<int>" },
		{ "decltype ({parm#1}.x) get<A>(A)", "get", "get<A>" },
		{ "_ZN1m4main17h0123456789abcdefE", "m::main" },
		{ "m::main::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef",
		  "m::main::{{closure}}" },
		{ "<m::P<T> as core::ops::drop::Drop>::drop",
		  "<m::P as core::ops::drop::Drop>::drop",
		  "<m::P<T> as core::ops::drop::Drop>::drop" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		const struct cb_name *name = name_of(cases[i][0]);
		assert_string_equal(name->form[CB_FORM_SIMPLE], cases[i][1]);
		assert_string_equal(name->form[CB_FORM_TEMPLATES], cases[i][cases[i][2] ? 2 : 1]);
	}
}

TEST(other_languages_are_left_alone)
{
	static const char *const cases[] = {
		"java.util.HashMap.<init>",
		"pkg.Engine.cold",
		"pkg.Engine.part",
		"java/io/File:::<init>",
		"main.(*Server).Run",
		"LazyCompile:*f /a/b.js:12",
		"run (app.py:3)",
		"<module>",
		"RegExp:[&<>]",
		"operator_table",
		"_Znot_mangled",
		"user@host",
		"a<b",
		"f(",
		"",
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++)
		assert_string_equal(name_of(cases[i])->form[CB_FORM_SIMPLE], cases[i]);
}

TEST(a_name_past_libibertys_limit_is_demangled)
{
	CB_SCOPED(cb_buf, symbol);
	cb_buf_puts(&symbol, "_Z1fI");
	for (int i = 0; i < 400; i++)
		cb_buf_puts(&symbol, "4Type");
	cb_buf_puts(&symbol, "Evv");
	assert_string_equal(name_of(symbol.data)->form[CB_FORM_SIMPLE], "f");
}

TEST(a_name_that_would_take_for_ever_is_given_up)
{
	/* Each level of the pack repeats the one inside it. */
	CB_SCOPED(cb_buf, pack);
	cb_buf_puts(&pack, "_Z1f1pDp");
	for (int level = 0; level < 70; level++)
		cb_buf_puts(&pack, "S_I");
	cb_buf_puts(&pack, "iiE");
	for (int level = 0; level < 69; level++) {
		static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
		cb_buf_printf(&pack, "S%.*s%c_E", level >= 36, "1", digits[level % 36]);
	}
	assert_string_equal(name_of(pack.data)->form[CB_FORM_SIMPLE], "f");
	const char *binder = "_RNvMINtC1a1bFGZZZZZZZZZ_EuEu1f";
	assert_string_equal(name_of(binder)->form[CB_FORM_SIMPLE], binder);
}

TEST(a_name_is_demangled_though_the_system_grants_no_timer)
{
	struct rlimit before;
	assert_int_equal(getrlimit(RLIMIT_SIGPENDING, &before), 0);
	assert_int_equal(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 0, before.rlim_max }), 0);
	const struct cb_name *name = name_of("_ZN41a_namespace_that_makes_this_a_longer_"
					     "name4ListIiE12emplace_backIJiRcEEEvDpOT_");
	assert_int_equal(setrlimit(RLIMIT_SIGPENDING, &before), 0);
	assert_string_equal(name->parameters, "(int&&, char&)");
}

TEST(a_constrained_template_keeps_its_leading_name)
{
	static const char *const cases[][2] = {
		{ "_ZN4ListC2ITkSt8integraliEET_", "List::List" },
		{ "_ZN4ListIiE3putIcTnNSt9enable_ifIXsr3stdE9is_same_vIT_cEEiE4typeELi0EEEvS3_",
		  "List::put" },
		{ "_ZN4ListIiE4sortEvQ8SortableIT_E", "List::sort" },
		{ "_ZNH4shop3BoxIiE4selfERS1_", "shop::Box::self" },
		{ "_ZN4shop3BoxIiEF5buddyES1_Q5SmallIT_E", "shop::Box::buddy" },
		{ "_ZN3FooIiEFeqES0_S0_Q5SmallIT_E", "Foo::operator==" },
		{ "_ZN3Foo4FillITk5SmallFvvEEEvT_", "Foo::Fill" },
		{ "_Z4fillITkSt8integraliEvT_.cold", "fill" },
		{ "_ZN3MapIiElsITk5SmallcEEvT_", "Map::operator<<" },
		{ "_ZZN4ListC1ITkSt8integraliEET_ENKUlvE_clEv",
		  "List::List::{lambda}::operator()" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++)
		assert_string_equal(name_of(cases[i][0])->form[CB_FORM_SIMPLE], cases[i][1]);
	assert_int_equal(name_of("_ZN4ListC1ITkSt8integraliEET_")->stage, CB_STAGE_COMPLETE);
	assert_true(name_of("_ZNSt6vectorIiE6assignITkSt8integraliEEvT_")->runtime);
}

TEST(an_invoker_names_what_it_calls)
{
	static const char *const cases[][2] = {
		{ "std::thread::_State_impl<std::thread::_Invoker<std::tuple<f(int, "
		  "char)::{lambda(int, "
		  "int)#4}, int> > >::_M_run()",
		  "f::{lambda}::operator()" },
		{ "std::_Function_handler<int (int, int), Sum<long> >::_M_invoke",
		  "Sum::operator()" },
		{ "void* std::__1::__thread_proxy[abi:v15]<std::__1::tuple<std::__1::unique_ptr<A, "
		  "B>, "
		  "main::$_0> >(void*)",
		  "main::{lambda}::operator()" },
		{ "std::_Function_handler<void (), void (*)()>::_M_invoke" },
		{ "std::_Function_handler<void (), std::_Bind<A ()> >::_M_invoke" },
		{ "std::_Function_handler<void (), A>::_M_manager" },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		const struct cb_name *callable = name_of(cases[i][0])->invokes;
		assert_string_equal(callable ? callable->form[CB_FORM_SIMPLE] : "",
				    cases[i][1] ? cases[i][1] : "");
	}
}

TEST(placement_new_is_no_allocator)
{
	static const char *const allocating[] = { "_Znwm", "_Znam", "_ZnwmRKSt9nothrow_t",
						  "_ZnamSt11align_val_tRKSt9nothrow_t",
						  "operator new" };
	static const char *const others[] = { "_ZnwmPv", "_ZnamPv", "_ZnwmR5Arena", "_ZN1AnwEm",
					      "_Z6vallocP1Vi" };
	for (size_t i = 0; i < CB_COUNT(allocating); i++)
		assert_non_null(name_of(allocating[i])->allocator);
	for (size_t i = 0; i < CB_COUNT(others); i++)
		assert_null(name_of(others[i])->allocator);
}

TEST(the_runtime_is_told_from_the_program)
{
	static const char *const runtime[] = {
		"_ZNSt6vectorIiSaIiEE9push_backERKi",
		"__gnu_cxx::new_allocator<int>::allocate",
		"int* std::copy<int*>(int*)",
		"_ZdlPv",
		"__GI___strdup",
		"__interceptor_getdelim",
		"runtime.makeslice",
		"internal/runtime/maps.newarray",
		/* <app::P as alloc::slice::Convert>::to_vec, which alloc implements for any type */
		"_RNvXs_NtCs1_5alloc5sliceNtCs2_3app1PNtB4_7Convert6to_vec",
		/* <app::P as core::iter::Iterator>::collect, which the trait provides */
		"_RNvYNtCs2_3app1PNtNtCs1_4core4iter8Iterator7collect",
		"alloc::raw_vec::finish_grow",
		"<alloc::vec::Vec<T> as core::clone::Clone>::clone",
		"<T as alloc::string::ToString>::to_string",
	};
	static const char *const own[] = {
		"std::string make<int>()",
		"_ZN4core6Engine3runEv",
		"core::Engine::run",
		"stdx::f",
		"<app::P as core::clone::Clone>::clone",
		"<alloc::vec::Vec<T> as app::Load>::load",
		"getline",
		"start_thread",
		"main.runtime",
		/* app's own impl of From for Vec */
		"_RNvXCs2_3appNtNtCs1_5alloc3vec3VecNtNtCs3_4core7convert4From4from",
	};
	for (size_t i = 0; i < CB_COUNT(runtime); i++)
		assert_true(name_of(runtime[i])->runtime);
	for (size_t i = 0; i < CB_COUNT(own); i++)
		assert_false(name_of(own[i])->runtime);
	assert_true(cb_module_is_runtime("/lib/libc-2.31.so"));
	assert_true(cb_module_is_runtime("libstdc++.so.6.0.30"));
	assert_true(cb_module_is_runtime("libasan.so.8.0.0"));
	assert_false(cb_module_is_runtime("/lib/libcurl.so.4"));
	assert_false(cb_module_is_runtime("/usr/bin/ld.gold"));
}

TEST(patterns_match_what_they_say)
{
	static const struct {
		const char *pattern, *name;
		bool matches;
	} cases[] = {
		{ "operator new", "_Znwm@plt", true },
		{ "operator new", "_Znam", false },
		{ "_Znwm", "operator new", true },
		{ "_Znwm", "_ZnwmRKSt9nothrow_t", false },
		{ "malloc", "__GI___libc_malloc", true },
		{ "malloc", "xmalloc", false },
		{ "List::List", "ns::List::List", false },
		{ "hidden", "_ZN12_GLOBAL__N_16hiddenEv", true },
		{ "List<Str *>::List", "List<Str*>::List()", true },
		{ "List<Str*>::List", "List<String>::List()", false },
		{ "List<*>::List", "List<String>::List()", true },
		{ "A::operator*", "A::operator*()", true },
		{ "A::operator*", "A::operator+()", false },
		{ "*::operator()", "A::operator()(int)", true },
		{ "*Str*", "f(Str*)", false },
		{ "std::*", "void std::sort<int*>(int*)", true },
		{ "/^(m|c)alloc$/", "calloc@plt", true },
		{ "/alloc/", "f(std::allocator<int>)", false },
		{ "/<int>/", "List<int>::List()", true },
		{ "f::{lambda}::operator()", "_ZZ1fvENKUlvE0_clEv", true },
		{ "f::{lambda#2}::operator()", "_ZZ1fvENKUlvE0_clEv", true },
		{ "f::{lambda#1}::operator()", "_ZZ1fvENKUlvE0_clEv", false },
		{ "f::{lambda#2}*", "_ZZ1fvENKUlvE0_clEv", true },
		{ "file::open", "file::open()", true },
		{ "lib::*", "lib::open()", true },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		CB_SCOPED(cb_patterns, patterns);
		assert_null(cb_patterns_add(&patterns, cases[i].pattern));
		const struct cb_function function = { .name = name_of(cases[i].name) };
		if (cb_patterns_match(&patterns, &function) != cases[i].matches)
			fail_msg("%s against %s", cases[i].pattern, cases[i].name);
	}
}

TEST(patterns_match_by_file_and_library)
{
	static const struct {
		const char *pattern, *path;
		bool matches;
	} cases[] = {
		{ "file:src/*", "/home/app/src/io/read.c", true },
		{ "File: ./src/*", "src/read.c", true },
		{ "file:src/*", "/home/app/mysrc/read.c", false },
		{ "file:read.[ch]", "/home/app/read.h", true },
		{ "file:/app/*", "/home/app/read.c", false },
		{ "file:src/*", "/rustc/1234/library/alloc/src/vec.rs", false },
		{ "file:src/*", "/home/.cargo/registry/src/serde/src/de.rs", false },
		{ "file:*/serde/*", "/home/.cargo/registry/src/serde/src/de.rs", true },
		{ "file:usr/*", "/usr/app/read.c", false }, /* above the current folder */
		{ "file:lib/*", "/usr/lib/read.c", true },
		{ "lib:libz", "/lib/libz.so.1.2", true },
		{ "lib:libz.so.1", "/lib/libz.so.1.2", true },
		{ "lib:libz", "/lib/libzstd.so.1", false },
		{ "lib:libz*", "/lib/libzstd.so.1", true },
		{ "lib:/opt/*", "/opt/app/libz.so", true },
		{ "lib:app*", "/opt/app/libz.so", false },
	};
	assert_int_equal(chdir("/usr/lib"), 0);
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		CB_SCOPED(cb_patterns, patterns);
		assert_null(cb_patterns_add(&patterns, cases[i].pattern));
		struct cb_function function = { .name = name_of("f") };
		assert_false(cb_patterns_match(&patterns, &function));
		function.module = &(struct cb_module){ .path = function.file = cases[i].path };
		if (cb_patterns_match(&patterns, &function) != cases[i].matches)
			fail_msg("%s against %s", cases[i].pattern, cases[i].path);
	}
}

TEST(a_watch_list_splits_at_its_own_commas_and_equals_signs)
{
	static const char *const titles[] = { "Map<int, char>::at", "A::operator==", "eq",
					      "/a{1,2}=/",	    "operator<",     "pool",
					      "malloc@plt" };
	CB_SCOPED(cb_watches, watches);
	assert_null(cb_watches_parse(&watches,
				     " Map<int, char>::at,A::operator==, eq = A::operator=,, "
				     "/a{1,2}=/, operator<, pool=/x,y/@arg2, malloc@plt,"));
	assert_int_equal(watches.count, CB_COUNT(titles));
	for (size_t i = 0; i < CB_COUNT(titles); i++)
		assert_string_equal(watches.items[i].title, titles[i]);
	const struct cb_function pool = { .name = name_of("x,y") };
	assert_int_equal(cb_watches_size_rule(&watches, &pool).size, 2);
}

TEST(an_allocators_interface_is_known_by_name)
{
	static const struct {
		const char *name;
		uint8_t frees, count, size;
	} cases[] = {
		{ "je_calloc", 0, 1, 2 },
		{ "_rjem_rallocx@plt", 1, 0, 2 },
		{ "mallocx", 0, 0, 1 },
		{ "mi_heap_recalloc_aligned_at", 2, 3, 4 },
		{ "mi_theap_malloc_small", 0, 0, 2 },
		{ "tc_newarray_aligned_nothrow", 0, 0, 1 },
		{ "TCMallocInternalReallocArray", 1, 2, 3 },
		{ "__size_returning_new_aligned_hot_cold", 0, 0, 1 },
		{ "__alloc_token_1_calloc", 0, 1, 2 },
		{ "__alloc_token_0__Znam", 0, 0, 1 },
		{ "Acme_posix_memalign@allocator", 0, 0, 3 },
		{ "_RNvCs1_7___rustc14___rust_realloc@allocator", 1, 0, 4 },
		{ "_ZN1AnwEm@allocator", 0, 0, 1 },
	};
	for (size_t i = 0; i < CB_COUNT(cases); i++) {
		const struct cb_allocator *allocator = name_of(cases[i].name)->allocator;
		assert_non_null(allocator);
		assert_true(cb_symbol_may_use_heap(cases[i].name));
		assert_int_equal(allocator->rule.frees, cases[i].frees);
		assert_int_equal(allocator->rule.count, cases[i].count);
		assert_int_equal(allocator->rule.size, cases[i].size);
	}
	static const char *const frees[] = { "_ZdlPvm", "_ZdaPvmSt11align_val_t", "je_sdallocx",
					     "TCMallocInternalDeleteSized" };
	for (size_t i = 0; i < CB_COUNT(frees); i++)
		assert_non_null(name_of(frees[i])->deallocator);
	static const char *const others[] = { "xmalloc",       "my_mallocx",
					      "strdup",	       "__rust_alloc",
					      "mi_open",       "_ZdlPvS_",
					      "mi_malloc@own", "_ZN1AnwEmPv@allocator" };
	for (size_t i = 0; i < CB_COUNT(others); i++)
		assert_null(name_of(others[i])->family);
}

/* A name that an earlier one hides, or that the quick test refuses, would never be hooked. */
TEST(every_entry_of_the_allocators_can_be_found)
{
	for (const struct cb_allocator_family *const *family = cb_allocator_families; *family;
	     family++) {
		const struct cb_allocator_family *found;
		const char *prefix = (*family)->prefixes ? (*family)->prefixes[0] : "";
		for (const struct cb_allocator *entry = (*family)->functions; entry->name;
		     entry++) {
			char name[128];
			snprintf(name, sizeof(name), "%s%s", prefix, entry->name);
			assert_ptr_equal(cb_allocator_find(name, true, &found), entry);
			assert_true(strchr(name, ' ') || cb_symbol_may_use_heap(name));
		}
	}
}

static void __attribute__((destructor)) release_names(void)
{
	cb_names_deinit(&names);
}
