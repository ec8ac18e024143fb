#include "names/cxx.h"

#include <ctype.h>
#include <limits.h>

static bool is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static bool at_operator(const char *text, size_t at)
{
	return text[at] == 'o' && cb_starts_with(text + at, "operator") && !is_word(text[at + 8]) &&
	       (!at || !is_word(text[at - 1]));
}

size_t cb_cxx_operator(const char *text, size_t at)
{
	/* A longer symbol stands before its prefixes. */
	static const char *const symbols[] = {
		" new[]", " delete[]", " new", " delete", "()", "[]", "<=>", "<<=", ">>=",
		"->*",	  "<<",	       ">>",   "<=",	  ">=", "==", "!=",  "&&",  "||",
		"++",	  "--",	       "->",   "+=",	  "-=", "*=", "/=",  "%=",  "^=",
		"&=",	  "|=",	       "<",    ">",	  "=",	"+",  "-",   "*",   "/",
		"%",	  "^",	       "&",    "|",	  "~",	"!",  ",",   NULL,
	};
	if (!at_operator(text, at))
		return 0;
	const char *symbol = text + at + 8;
	size_t length = cb_prefix_among(symbol, symbols);
	bool longer_word = length && is_word(symbol[length - 1]) && is_word(symbol[length]);
	return length && !longer_word ? 8 + length : 0;
}

/* The index just past the bracket that closes the one at `at`, or 0. Inside parentheses, < and >
 * may be comparisons, so only the parentheses count there. */
static size_t skip_group(const char *text, size_t at)
{
	/* Brackets are too close together for strcspn() to pay. */
	static const bool stops[UCHAR_MAX + 1] = {
		[0] = true,   ['('] = true, [')'] = true, ['{'] = true,
		['}'] = true, ['<'] = true, ['>'] = true,
	};
	size_t round = 0, angle = 0;
	do {
		while (!stops[(unsigned char)text[at]])
			at++;
		char c = text[at];
		size_t operator_length =
			at >= 8 && text[at - 1] == 'r' ? cb_cxx_operator(text, at - 8) : 0;
		if (operator_length > 8)
			at += operator_length - 9;
		else if (!c || ((c == ')' || c == '}') && !round))
			return 0;
		else if (c == '(' || c == '{')
			round++;
		else if (c == ')' || c == '}')
			round--;
		else if (!round && c == '<')
			angle++;
		else if (!round && c == '>' && text[at - 1] != '-')
			angle--;
		at++;
	} while (round || angle);
	return at;
}

/* The next `open` that starts arguments, or `end`. Rust's <T as <U>::Trait> has none. */
static size_t find_arguments(const char *text, size_t at, size_t end, char open)
{
	while (at < end && (text[at] != open || strchr(" <&([", text[at - 1])))
		at++;
	return at;
}

/* Copies a range less the groups that `open` starts within it. */
static void add_without(struct cb_buf *buf, const char *text, size_t at, size_t end, char open)
{
	for (size_t from = at + 1; at < end; from = at) {
		size_t stop = find_arguments(text, from, end, open);
		cb_buf_add(buf, text + at, stop - at);
		at = stop < end ? skip_group(text, stop) : end;
		at = at ? at : end;
	}
}

size_t cb_cxx_argument(const char *text)
{
	size_t at = 0;
	while (text[at += strcspn(text + at, "<({,>")] && !strchr(",>", text[at]))
		if (!(at = skip_group(text, at)))
			return 0;
	return text[at] ? at : 0;
}

struct scan {
	const char *text;
	size_t at;
	struct cb_cxx *result;
	bool saw_space, saw_parameters;
};

/* Takes the text up to `end`; the simple name omits the groups that `open` starts. */
static bool take(struct scan *scan, size_t end, char open)
{
	if (end <= scan->at)
		return false;
	cb_buf_add(&scan->result->templates, scan->text + scan->at, end - scan->at);
	add_without(&scan->result->simple, scan->text, scan->at, end, open);
	scan->at = end;
	return true;
}

/* operator int, operator std::vector<int>, operator"" _km */
static bool scan_conversion(struct scan *scan)
{
	const char *text = scan->text;
	size_t end = scan->at;
	while (text[end] && (text[end] != '(' || text[end - 1] == ' ' || text[end - 1] == ')')) {
		bool group = text[end] == '<' || text[end] == '(';
		end = group ? skip_group(text, end) : end + 1;
		if (!end)
			return false;
		if (group && text[end - 1] == ')' && text[end - 2] != '*' && text[end - 2] != '&' &&
		    text[end] == '(')
			break;
	}
	return take(scan, end, '<');
}

static bool scan_angle(struct scan *scan)
{
	const char *here = scan->text + scan->at;
	struct cb_buf *simple = &scan->result->simple;
	size_t end = skip_group(scan->text, scan->at);
	if (!end || !strchr(":( *&", scan->text[end]) || cb_starts_with(here, "<init>") ||
	    cb_starts_with(here, "<clinit>"))
		return false;
	/* Rust's <T as Trait>::f and m::<impl T>::f name a scope, not an instance. */
	if (!scan->at || cb_starts_with(here, "<impl "))
		return scan->text[end] == ':' && take(scan, end, '<');
	if (here[-1] == ':' && simple->length >= 2)
		cb_buf_truncate(simple, simple->length - 2);
	cb_buf_add(&scan->result->templates, here, end - scan->at);
	scan->at = end;
	return true;
}

static bool scan_parameters(struct scan *scan)
{
	static const char *const qualifiers[] = {
		" const", " volatile", " &&", " &", " noexcept", NULL,
	};
	size_t end = skip_group(scan->text, scan->at), length;
	if (!end || !scan->result->simple.length)
		return false;
	scan->result->parameters = scan->text + scan->at;
	scan->result->parameters_length = end - scan->at;
	scan->saw_parameters = true;
	while ((length = cb_prefix_among(scan->text + end, qualifiers)))
		end += length;
	scan->at = end;
	return !scan->text[end] || scan->text[end] == ':';
}

/* What came before was a return type. */
static bool scan_space(struct scan *scan)
{
	struct cb_cxx *result = scan->result;
	scan->at++;
	if (scan->text[scan->at] == '<') {
		cb_buf_puts(&result->templates, " "); /* operator< <int> */
		return true;
	}
	if (scan->text[scan->at] == '(' && cb_ends_with(cb_buf_text(&result->simple), "decltype"))
		return (scan->at = skip_group(scan->text, scan->at)) != 0;
	cb_buf_truncate(&result->simple, 0);
	cb_buf_truncate(&result->templates, 0);
	scan->saw_space = true;
	return true;
}

static bool scan_step(struct scan *scan)
{
	const char *here = scan->text + scan->at;
	size_t length = cb_cxx_operator(scan->text, scan->at);
	if (length)
		return take(scan, scan->at + length, 0);
	if (at_operator(scan->text, scan->at) && (here[8] == ' ' || here[8] == '"'))
		return scan_conversion(scan);
	if (cb_starts_with(here, CB_ANONYMOUS))
		return take(scan, scan->at + strlen(CB_ANONYMOUS), 0);
	if (cb_starts_with(here, "[abi:")) {
		length = strcspn(here, "]");
		scan->at += length + 1;
		return here[length] != '\0';
	}
	switch (*here) {
	case '<':
		return scan_angle(scan);
	case '(':
		return scan_parameters(scan);
	case ' ':
		return scan_space(scan);
	case '{':
		return take(scan, skip_group(scan->text, scan->at), '(');
	case ':':
		scan->result->parameters = NULL;
		return here[1] == ':' && here[2] && take(scan, scan->at + 2, 0);
	default:
		while (is_word(here[length]))
			length++;
		return take(scan, scan->at + (strchr("~*&", *here) ? 1 : length), 0);
	}
}

bool cb_cxx_parse(struct cb_cxx *result, const char *text)
{
	if (!strpbrk(text, ":(<[") && !at_operator(text, 0))
		return false;
	struct scan scan = { .text = text, .result = result };
	while (text[scan.at])
		if (!scan_step(&scan))
			return false;
	return result->simple.length && (!scan.saw_space || scan.saw_parameters);
}

void cb_cxx_deinit(struct cb_cxx *result)
{
	cb_buf_deinit(&result->simple);
	cb_buf_deinit(&result->templates);
}
