/* The embedded Python: one per process, deaf to the user's variables and working directory. */
#include <Python.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "bridge.h"
#include "python_path.h"

/* top/host/freeze.py writes it. */
#define ARCHIVE "/usr/lib/slurmbed/python/slurmbed_runtime/__pycache__/frozen"
#define MOST_MODULES 128

PyMODINIT_FUNC PyInit__slurmbed_ffi(void);
void sb_python_memory(void);

/*
 * Slurm forks tasks while a plugin's thread may hold the GIL. A thread that holds it already is
 * forking from Python, which makes these calls itself.
 */
static __thread bool slurm_forks;
static __thread PyGILState_STATE gil_at_fork;

static void before_fork(void)
{
	slurm_forks = !PyGILState_Check();
	if (slurm_forks) {
		gil_at_fork = PyGILState_Ensure();
		PyOS_BeforeFork();
	}
}

static void after_fork_in_parent(void)
{
	if (slurm_forks) {
		PyOS_AfterFork_Parent();
		PyGILState_Release(gil_at_fork);
	}
}

static void after_fork_in_child(void)
{
	if (slurm_forks) {
		PyOS_AfterFork_Child();
		PyGILState_Release(gil_at_fork);
	}
}

/* The first import of _signal takes over SIGINT, whoever makes it. */
static void leave_sigint_to_slurm(void)
{
	struct sigaction action;

	sigaction(SIGINT, NULL, &action);
	Py_XDECREF(PyImport_ImportModule("_signal"));
	PyErr_Clear();
	sigaction(SIGINT, &action, NULL);
}

/* Most processes end before they have garbage worth the search. */
static void collect_seldom(void)
{
	PyObject *gc = PyImport_ImportModule("gc");

	Py_XDECREF(gc ? PyObject_CallMethod(gc, "set_threshold", "i", 50000) : NULL);
	Py_XDECREF(gc);
	PyErr_Clear();
}

/* Spares Python the search for these modules. Any that is not here is imported from its file. */
static void add_frozen_modules(void)
{
	static struct _frozen modules[MOST_MODULES + 1];
	int file = open(ARCHIVE, O_RDONLY | O_CLOEXEC);
	off_t size = lseek(file, 0, SEEK_END);
	const char *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0), *next = start;
	struct {
		char name[60];
		bool is_package;
		int size;
	} head;

	close(file);
	if (start == MAP_FAILED)
		return;
	for (int i = 0; i < MOST_MODULES && next < start + size; i++) {
		memcpy(&head, next, sizeof(head));
		modules[i] = (struct _frozen){ .name = next, .is_package = head.is_package,
					       .code = (void *) next + sizeof(head), .size = head.size };
		next += sizeof(head) + head.size;
	}
	PyImport_FrozenModules = modules;
}

/* Returns NULL, or why Python did not start. */
const char *sb_python_start(void)
{
	static const wchar_t *const path[] = { PYTHON_PATH };
	PyPreConfig early;
	PyConfig config;
	PyStatus status;

	PyPreConfig_InitIsolatedConfig(&early);
	early.utf8_mode = 1;
	status = Py_PreInitialize(&early);
	if (PyStatus_Exception(status))
		return status.err_msg;

	sb_python_memory();
	add_frozen_modules();
	PyConfig_InitIsolatedConfig(&config);
	config.site_import = 0;
	config.write_bytecode = 0;
	/* Nothing flushes Python's buffers before an exec or an exit. */
	config.buffered_stdio = 0;
	PyConfig_SetString(&config, &config.home, PYTHON_HOME);
	PyConfig_SetString(&config, &config.executable, PYTHON_HOME "/bin/python3");
	config.module_search_paths_set = 1;
	for (size_t i = 0; i < sizeof(path) / sizeof(*path); i++)
		PyWideStringList_Append(&config.module_search_paths, path[i]);
	PyImport_AppendInittab("_slurmbed_ffi", PyInit__slurmbed_ffi);
	status = Py_InitializeFromConfig(&config);
	PyConfig_Clear(&config);
	if (PyStatus_Exception(status))
		return status.err_msg ? status.err_msg : "it exited";

	collect_seldom();
	leave_sigint_to_slurm();
	PyEval_SaveThread();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	return NULL;
}

/* Python 3.11 lacks PyErr_GetRaisedException. */
static PyObject *take_exception(void)
{
	PyObject *type, *exception, *traceback;

	PyErr_Fetch(&type, &exception, &traceback);
	PyErr_NormalizeException(&type, &exception, &traceback);
	if (traceback)
		PyException_SetTraceback(exception, traceback);
	Py_XDECREF(traceback);
	Py_XDECREF(type);
	return exception;
}

static void report_exception(const char *module, const char *function)
{
	PyObject *exception = take_exception();
	PyObject *log = PyImport_ImportModule("slurmbed_runtime.bridge.slurm");
	PyObject *done = log ? PyObject_CallMethod(log, "log_crash", "(O)", exception) : NULL;

	if (!done) {
		PyObject *text;

		PyErr_Clear();
		text = PyObject_ASCII(exception);
		slurm_error("slurmbed: %s.%s: %s", module, function,
			    text ? PyUnicode_AsUTF8(text) : "failed");
		Py_XDECREF(text);
		PyErr_Clear();
	}
	Py_XDECREF(done);
	Py_XDECREF(log);
	Py_XDECREF(exception);
}

int sb_python_call(const char *module, const char *function, const char *format, va_list list)
{
	PyGILState_STATE gil = PyGILState_Ensure();
	PyObject *name = PyUnicode_FromString(module);
	PyObject *loaded = name ? PyImport_GetModule(name) : NULL;
	PyObject *callable, *arguments, *returned;
	int result = SLURM_SUCCESS;

	if (name && !loaded)
		loaded = PyImport_Import(name);
	callable = loaded ? PyObject_GetAttrString(loaded, function) : NULL;
	arguments = callable ? Py_VaBuildValue(format, list) : NULL;
	returned = arguments ? PyObject_CallObject(callable, arguments) : NULL;
	if (returned && returned != Py_None)
		result = (int) PyLong_AsLong(returned);
	if (PyErr_Occurred()) {
		report_exception(module, function);
		result = SLURM_ERROR;
	}
	Py_XDECREF(returned);
	Py_XDECREF(arguments);
	Py_XDECREF(callable);
	Py_XDECREF(loaded);
	Py_XDECREF(name);
	PyGILState_Release(gil);
	return result;
}
