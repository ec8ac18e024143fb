/* The Python module that `uftrace script` calls. No Python code runs for any event. */
#define Py_LIMITED_API 0x03060000
#include <Python.h>

#include "callblame/say.h"
#include "hosts/uftrace/bridge.h"

/* Weak, so that perf can load this file in a process that has no Python. */
#pragma weak PyDict_GetItem
#pragma weak PyErr_Clear
#pragma weak PyLong_AsUnsignedLongLongMask
#pragma weak PyModule_Create2
#pragma weak PyObject_SetAttrString
#pragma weak PyTuple_GetItem
#pragma weak PyUnicode_AsUTF8String
#pragma weak PyBytes_AsString
#pragma weak PyUnicode_InternFromString
#pragma weak Py_DecRef
#pragma weak Py_IncRef
#pragma weak _Py_NoneStruct

enum key { TID, DEPTH, TIMESTAMP, ADDRESS, NAME, ARGS, VERSION, KEYS };

static struct cb_bridge bridge;
static PyObject *keys[KEYS];

/* The host ignores exceptions and would go on to print wrong tables, so an error ends the run. */
static PyObject *done(struct cb_error *err)
{
	if (err)
		cb_bridge_finish(&bridge, err);
	Py_IncRef(Py_None);
	return Py_None;
}

static uint64_t number_at(PyObject *context, enum key key)
{
	PyObject *number = PyDict_GetItem(context, keys[key]);
	return number ? PyLong_AsUnsignedLongLongMask(number) : 0;
}

static struct cb_bridge_record record_of(PyObject *context)
{
	return (struct cb_bridge_record){ number_at(context, TID), number_at(context, DEPTH),
					  number_at(context, TIMESTAMP),
					  number_at(context, ADDRESS) };
}

/* A new reference to the bytes of a string, or NULL. */
static PyObject *bytes_at(PyObject *context, enum key key)
{
	PyObject *text = PyDict_GetItem(context, keys[key]);
	PyObject *bytes = text ? PyUnicode_AsUTF8String(text) : NULL;
	PyErr_Clear();
	return bytes;
}

/* The host can name addresses that are in no module of the process: the kernel's. */
static struct cb_error *name_from_host(PyObject *context, struct cb_uf_function *function)
{
	PyObject *bytes = bytes_at(context, NAME);
	const char *text = bytes ? PyBytes_AsString(bytes) : NULL;
	struct cb_error *err = NULL;
	if (text && *text != '<') /* <address> or <invalid value> */
		err = cb_profile_function(&bridge.session.profile, text, NULL, NULL,
					  &function->frame);
	Py_DecRef(bytes);
	return err;
}

/* The tuple has the items in the order of the payload. False if this one is missing. */
static bool argument_at(PyObject *arguments, const struct cb_uf_payload *payload, size_t item,
			uint64_t *ret)
{
	PyObject *value = PyTuple_GetItem(arguments, (Py_ssize_t)item - 1);
	if (!value) {
		PyErr_Clear();
		return false;
	}
	/* The host extends the sign of anything narrower than 64 bits. */
	uint32_t bits = 8 * payload->items[item - 1].size;
	*ret = PyLong_AsUnsignedLongLongMask(value) &
	       (bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX);
	PyErr_Clear();
	return true;
}

static struct cb_error *add_size(PyObject *context, const struct cb_uf_payload *payload,
				 cb_node node)
{
	PyObject *arguments = PyDict_GetItem(context, keys[ARGS]);
	uint64_t size, count = 1;
	if (!arguments || !argument_at(arguments, payload, payload->size_item, &size) ||
	    (payload->count_item && !argument_at(arguments, payload, payload->count_item, &count)))
		return NULL;
	return cb_profile_size(&bridge.session.profile, bridge.event, node,
			       size & payload->size_mask, count, 1);
}

static struct cb_error *enter(PyObject *context)
{
	struct cb_bridge_record record = record_of(context);
	const struct cb_uf_function *function;
	struct cb_uf_function renamed;
	cb_node node;
	CB_TRY(cb_bridge_function(&bridge, &record, &function));
	if (function == bridge.recording.unmapped.function) {
		renamed = *function;
		CB_TRY(name_from_host(context, &renamed));
		function = &renamed;
	}
	CB_TRY(cb_bridge_entry(&bridge, &record, function, &node));
	return function->payloads[0].size_item ? add_size(context, &function->payloads[0], node)
					       : NULL;
}

static PyObject *uftrace_begin(PyObject *module, PyObject *context)
{
	(void)module;
	PyObject *version = bytes_at(context, VERSION);
	struct cb_error *err = cb_bridge_begin(&bridge, version ? PyBytes_AsString(version) : NULL);
	Py_DecRef(version);
	return done(err);
}

static PyObject *uftrace_entry(PyObject *module, PyObject *context)
{
	(void)module;
	return done(enter(context));
}

static PyObject *uftrace_exit(PyObject *module, PyObject *context)
{
	(void)module;
	struct cb_bridge_record record = record_of(context);
	return done(cb_bridge_exit(&bridge, &record));
}

static PyObject *uftrace_end(PyObject *module, PyObject *nothing)
{
	(void)module, (void)nothing;
	cb_bridge_finish(&bridge, NULL);
	return done(NULL);
}

static PyMethodDef callbacks[] = {
	{ "uftrace_begin", uftrace_begin, METH_O, NULL },
	{ "uftrace_entry", uftrace_entry, METH_O, NULL },
	{ "uftrace_exit", uftrace_exit, METH_O, NULL },
	{ "uftrace_end", uftrace_end, METH_NOARGS, NULL },
	{ NULL, NULL, 0, NULL },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "_callblame",
	.m_size = -1,
	.m_methods = callbacks,
};

/* With `record -S` this is the traced program: a fork can deadlock it, and an exec loses the
 * counts. Its exit handlers have not been set up, so they must not run. */
static void decline_recording(void)
{
	if (!getenv("UFTRACE_SCRIPT") || !getenv("UFTRACE_DIR"))
		return;
	cb_say("the plugin cannot run inside the traced program (record -S), which it could "
	       "deadlock; "
	       "use `uftrace script --record -S %s PROGRAM`",
	       getenv("UFTRACE_SCRIPT"));
	_exit(CB_EXIT_ERROR);
}

__attribute__((visibility("default"))) PyObject *
PyInit__callblame(void); /* NOLINT: Python's name */

PyObject *PyInit__callblame(void) /* NOLINT: Python's name */
{
	static const char *const names[KEYS] = { "tid",	 "depth", "timestamp", "address",
						 "name", "args",  "version" };
	decline_recording();
	done(cb_bridge_start(&bridge));
	for (size_t key = 0; key < KEYS; key++)
		if (!(keys[key] = PyUnicode_InternFromString(names[key])))
			return NULL;
	PyObject *module = PyModule_Create(&definition);
	/* The host builds a dict for every callback that exists, so leaving out the exit
	 * callback halves the time. */
	if (module && !bridge.timed)
		PyObject_SetAttrString(module, "uftrace_exit", NULL);
	return module;
}
