/*
 * _slurmbed_lua.run(chunk, host, *args): run a chunk in a new state of LIBRARY, the Lua that
 * Slurm links, and return its string. Lua's calls of `host` go to Python as bytes.
 * Debian's python3-lupa cannot do this job: it is LuaJIT, which accepts what Lua 5.1 refuses.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <dlfcn.h>

#include "lua_state.h"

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

static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	PyObject *outcome = NULL;
	lua_State *L;
	int failed;

	if (count < 2 || count > LUA_MINSTACK || !PyBytes_Check(args[0]))
		return PyErr_Format(PyExc_TypeError, "usage: run(chunk, host, *args)");
	if (!(L = open_state()))
		return PyErr_NoMemory();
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
	close_state(L);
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
