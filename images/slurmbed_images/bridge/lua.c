/*
 * _slurmbed_lua.run(chunk, host, *args): in a new state of LIBRARY, the Lua that Slurm links, call
 * the function that `chunk(host)` returns, and return its string. Lua's calls of `host` go to
 * Python as bytes.
 * Debian's python3-lupa cannot do this job: it is LuaJIT, which accepts what Lua 5.1 refuses.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdbool.h>

/*
 * A state first fills one block, in which nothing is freed. If all that `chunk` makes lies there, a
 * copy of the block is the next new state, at a fraction of the cost.
 */
#define BLOCK (256 * 1024)
#define PAGE 4096

static _Alignas(PAGE) char block[BLOCK];
static size_t used;
static bool overflowed;
/* Other threads' states may be in the block while theirs are in `host`. */
static int states;

static struct {
	_Alignas(PAGE) char block[BLOCK];
	size_t used;
	lua_State *state;
	PyObject *chunk;
} saved;

static void *allocate(void *host, void *old, size_t old_size, size_t size)
{
	void *new;

	/* From Lua 5.2 it is then the type of the new object. */
	if (!old)
		old_size = 0;
	if (old && (uintptr_t) old - (uintptr_t) block >= BLOCK) {
		if (size)
			return realloc(old, size);
		free(old);
	}
	if (size <= old_size)
		return size ? old : NULL;
	if (size <= BLOCK - used) {
		new = block + used;
		used += (size + 15) & ~(size_t) 15;
	} else {
		overflowed = true;
		new = malloc(size);
	}
	return new && old ? memcpy(new, old, old_size) : new;
}

static void push(lua_State *L, PyObject *value)
{
	if (PyBytes_Check(value))
		lua_pushlstring(L, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value));
	else if (PyLong_Check(value))
		lua_pushinteger(L, PyLong_AsLong(value));
	else
		lua_pushnil(L);
}

static PyObject *to_bytes(lua_State *L, int index)
{
	size_t size = 0;
	const char *text = lua_tolstring(L, index, &size);
	return PyBytes_FromStringAndSize(text ? text : "", size);
}

static int call_host(lua_State *L)
{
	PyObject *result = NULL;
	void *host;
	int count = lua_gettop(L);
	/* An exception stays set until run() returns, even if the script catches the Lua error. */
	PyObject *args = PyErr_Occurred() ? NULL : PyTuple_New(count);

	lua_getallocf(L, &host);
	for (int i = 0; args && i < count; i++)
		PyTuple_SET_ITEM(args, i, to_bytes(L, i + 1));
	if (args && !PyErr_Occurred())
		result = PyObject_CallObject(host, args);
	Py_XDECREF(args);
	if (!result)
		return luaL_error(L, "the Lua runtime's Python raised an exception");
	push(L, result);
	Py_DECREF(result);
	return 1;
}

#ifdef SPARE
static void search_also(lua_State *L, const char *field, const char *patterns)
{
	lua_getglobal(L, "package");
	lua_getfield(L, -1, field);
	lua_pushstring(L, patterns);
	lua_concat(L, 2);
	lua_setfield(L, -2, field);
	lua_pop(L, 1);
}
#endif

/* Leaves what the chunk returns, or the message of its failure, on the stack. */
static int prepare(lua_State *L, PyObject *chunk)
{
	luaL_openlibs(L);
#ifdef SPARE
	/* The kit's lua-posix, for a base that has none. Slurm's own plugins do not see it. */
	search_also(L, "path", ";" SPARE "/?.lua;" SPARE "/?/init.lua");
	search_also(L, "cpath", ";" SPARE "/?.so");
#endif
	if (luaL_loadbuffer(L, PyBytes_AS_STRING(chunk), PyBytes_GET_SIZE(chunk), "=slurmbed/call"))
		return -1;
	lua_pushcfunction(L, call_host);
	return lua_pcall(L, 1, 1, 0);
}

/* Writes only the pages that differ, as a forked task must copy each page that it writes. */
static void restore(void)
{
	for (size_t at = 0; at < saved.used; at += PAGE)
		if (memcmp(block + at, saved.block + at, PAGE))
			memcpy(block + at, saved.block + at, PAGE);
	used = saved.used;
}

/* A state as `prepare` leaves it, or NULL if there is no memory. */
static lua_State *open_state(PyObject *chunk, PyObject *host, int *failed)
{
	static unsigned long opened;
	unsigned long number = ++opened;
	bool alone = !states++;
	lua_State *L;

	if (alone && chunk == saved.chunk) {
		restore();
		lua_setallocf(saved.state, allocate, host);
		return saved.state;
	}
	if (alone)
		used = overflowed = 0;
	if (!(L = lua_newstate(allocate, host))) {
		states--;
		return NULL;
	}
	*failed = prepare(L, chunk);
	if (alone && number == opened && !overflowed && !*failed) {
		memcpy(saved.block, block, saved.used = used);
		saved.state = L;
		Py_XSETREF(saved.chunk, Py_NewRef(chunk));
	}
	return L;
}

static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	PyObject *outcome = NULL;
	lua_State *L;
	int failed = 0;

	if (count < 2 || count > LUA_MINSTACK || !PyBytes_Check(args[0]))
		return PyErr_Format(PyExc_TypeError, "usage: run(chunk, host, *args)");
	if (!(L = open_state(args[0], args[1], &failed)))
		return PyErr_NoMemory();
	if (!failed) {
		for (Py_ssize_t i = 2; i < count; i++)
			push(L, args[i]);
		failed = lua_pcall(L, count - 2, 1, 0);
	}
	if (failed && !PyErr_Occurred())
		PyErr_Format(PyExc_RuntimeError, "%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "?");
	if (!PyErr_Occurred())
		outcome = to_bytes(L, -1);
	lua_close(L);
	states--;
	if (PyErr_Occurred())
		Py_CLEAR(outcome);
	return outcome;
}

static PyMethodDef methods[] = {
	{ "run", (PyCFunction) (void (*)(void)) run, METH_FASTCALL, NULL },
	{ NULL },
};
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "_slurmbed_lua", NULL, -1, methods };

PyMODINIT_FUNC PyInit__slurmbed_lua(void)
{
	/* C modules such as lua-posix expect Lua's symbols to be in the process already. */
	if (!dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL))
		return PyErr_Format(PyExc_ImportError, "%s", dlerror());
	return PyModule_Create(&definition);
}
