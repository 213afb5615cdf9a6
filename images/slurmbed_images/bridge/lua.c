/*
 * _slurmbed_lua.run(chunk, host, *args): run a chunk in a new state of LIBRARY, the Lua that
 * Slurm links, and return its string. Lua's calls of `host` go to Python as bytes.
 * Debian's python3-lupa cannot do this job: it is LuaJIT, which accepts what Lua 5.1 refuses.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

/*
 * A state is small and short-lived, and in a forked task malloc would scatter it over pages that
 * must each be copied. So it first fills one block, in which nothing is freed.
 */
#define BLOCK (128 * 1024)

static _Alignas(16) char block[BLOCK];
static size_t used;
static int states;

static void *allocate(void *data, void *old, size_t old_size, size_t size)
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
	} else if (!(new = malloc(size))) {
		return NULL;
	}
	return old ? memcpy(new, old, old_size) : new;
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
	PyObject *host = lua_touserdata(L, lua_upvalueindex(1)), *result = NULL;
	int count = lua_gettop(L);
	/* An exception stays set until run() returns, even if the script catches the Lua error. */
	PyObject *args = PyErr_Occurred() ? NULL : PyTuple_New(count);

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

static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	PyObject *outcome = NULL;
	lua_State *L;
	int failed;

	if (count < 2 || count > LUA_MINSTACK || !PyBytes_Check(args[0]))
		return PyErr_Format(PyExc_TypeError, "usage: run(chunk, host, *args)");
	/* The GIL guards the block, but other threads' states may still be in it. */
	if (!states)
		used = 0;
	if (!(L = lua_newstate(allocate, NULL)))
		return PyErr_NoMemory();
	states++;
	luaL_openlibs(L);
#ifdef SPARE
	/* The kit's lua-posix, for a base that has none. Slurm's own plugins do not see it. */
	search_also(L, "path", ";" SPARE "/?.lua;" SPARE "/?/init.lua");
	search_also(L, "cpath", ";" SPARE "/?.so");
#endif
	failed = luaL_loadbuffer(L, PyBytes_AS_STRING(args[0]), PyBytes_GET_SIZE(args[0]),
				 "=slurmbed/call");
	if (!failed) {
		lua_pushlightuserdata(L, args[1]);
		lua_pushcclosure(L, call_host, 1);
		for (Py_ssize_t i = 2; i < count; i++)
			push(L, args[i]);
		failed = lua_pcall(L, count - 1, 1, 0);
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
