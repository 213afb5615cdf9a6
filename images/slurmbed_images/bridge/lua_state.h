/* A fresh state of the Lua that Slurm links. One thread at a time. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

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

/* NULL if there is no memory. */
static lua_State *open_state(void)
{
	lua_State *L;

	/* Other threads' states may still be in the block. */
	if (!states)
		used = 0;
	if (!(L = lua_newstate(allocate, NULL)))
		return NULL;
	states++;
	luaL_openlibs(L);
#ifdef SPARE
	/* The kit's lua-posix, for a base that has none. Slurm's own plugins do not see it. */
	search_also(L, "path", ";" SPARE "/?.lua;" SPARE "/?/init.lua");
	search_also(L, "cpath", ";" SPARE "/?.so");
#endif
	return L;
}

static void close_state(lua_State *L)
{
	lua_close(L);
	states--;
}
