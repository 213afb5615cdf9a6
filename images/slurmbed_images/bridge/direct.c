/*
 * runtime.lua's hooks in slurmstepd. Python's start, and its pages in each forked task, would cost
 * more than all of Slurm's own work on a step. So this runs the same call.lua as script.py does,
 * and answers what is plain: a result that needs no message, an ASCII log line, a module's code.
 * All else goes to direct.py.
 */
#include "lua_state.h"
#include "script.h"

#define PYTHON "slurmbed_runtime.bridge.direct"
#define MODULES "/usr/lib/slurmbed/python/slurmbed_runtime/lua"
#define PREFIX "slurm_runtime_"
#define REQUIRED PREFIX "setup " PREFIX "cleanup " PREFIX "task_init " PREFIX "run"
#define SKIPS_BOM (LUA_VERSION_NUM >= 502)
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
/* The most that a request of `host` has. */
#define WORDS 4
#define LOG_LEVEL_ERROR 2

static struct {
	const char *name;
	sb_text_t code;
} modules[] = { { .name = "call" }, { .name = "import" }, { .name = "slurm_table" },
		{ .name = "error_codes" } };

static sb_script_t *script;
/* The running call's name in the trace. Empty while the script is only loaded. */
static char call[SB_NAME_SIZE];
static bool python_failed;

/* Its source, or its bytecode once a state has compiled it. */
static sb_text_t *module(const char *name)
{
	char path[SB_NAME_SIZE];

	for (size_t i = 0; i < COUNT(modules); i++) {
		if (strcmp(modules[i].name, name))
			continue;
		if (!modules[i].code.data) {
			snprintf(path, sizeof(path), MODULES "/%s.lua", name);
			modules[i].code = sb_read(path);
		}
		return modules[i].code.data ? &modules[i].code : NULL;
	}
	return NULL;
}

static void keep(sb_text_t *place, sb_text_t bytecode)
{
	char *copy = malloc(bytecode.size);

	if (copy) {
		free(place->data);
		*place = (sb_text_t){ memcpy(copy, bytecode.data, bytecode.size), bytecode.size };
	}
}

static bool log_plainly(const char *level, const char *message)
{
	static const char *const levels[] = { "error",  "info",   "verbose", "debug",
					      "debug2", "debug3", "debug4" };
	size_t index = 0;
	char *escaped;

	while (index < COUNT(levels) && strcmp(levels[index], level))
		index++;
	for (const char *letter = message; *letter; letter++)
		if (*letter & 0x80)
			return false;
	if (index == COUNT(levels) || !(escaped = sb_escape(message)))
		return false;
	sb_log(LOG_LEVEL_ERROR + index, message);
	sb_trace("log", "\"level\":\"%s\",\"message\":\"%s\"%s%s%s", level, escaped,
		 *call ? ",\"call\":\"" : "", call, *call ? "\"" : "");
	free(escaped);
	return true;
}

static int ask_python(lua_State *L, sb_text_t *words, int count)
{
	words[count] = (sb_text_t){ 0 };
	/* The call fails even if the script catches this error. */
	if (python_failed || sb_call(PYTHON, "serve", "(yKi)", call, SB_ADDRESS(words), count)) {
		python_failed = true;
		return luaL_error(L, "the Lua runtime's Python raised an exception");
	}
	if (!words[count].data)
		return 0;
	lua_pushlstring(L, words[count].data, words[count].size);
	slurm_xfree((void **) &words[count].data);
	return 1;
}

/* Lua's `host`, which host.py describes. */
static int host(lua_State *L)
{
	int count = lua_gettop(L) < WORDS ? lua_gettop(L) : WORDS;
	sb_text_t words[WORDS + 1] = { 0 }, *code;
	const char *request;

	for (int i = 0; i < WORDS; i++)
		words[i].data = (char *) lua_tolstring(L, i + 1, &words[i].size) ?: "";
	request = words[0].data;
	if (!strcmp(request, "module") && (code = module(words[1].data))) {
		lua_pushlstring(L, code->data, code->size);
		return 1;
	}
	if (!strcmp(request, "compiled") && (code = module(words[1].data)))
		keep(code, words[3]);
	else if (!strcmp(request, "script"))
		keep(&script->chunk, words[1]);
	else if (strcmp(request, "log") || !log_plainly(words[1].data, words[2].data))
		return ask_python(L, words, count);
	return 0;
}

/* Gives call.lua's outcome, or the message with which it crashed. The caller frees it. */
static bool run(const char *hook, const char *id, int task, char **outcome)
{
	sb_text_t *code = module("call");
	lua_State *L = code ? open_state() : NULL;
	bool crashed;

	if (!L) {
		*outcome = strdup(code ? "not enough memory" : "cannot read " MODULES "/call.lua");
		return false;
	}
	if (!(crashed = luaL_loadbuffer(L, code->data, code->size, "=slurmbed/call"))) {
		lua_pushcfunction(L, host);
		lua_pushlstring(L, script->chunk.data, script->chunk.size);
		lua_pushstring(L, "runtime.lua");
		lua_pushstring(L, slurm_conf.cluster_name ?: "");
		lua_pushstring(L, REQUIRED);
		if (hook) {
			lua_pushfstring(L, PREFIX "%s", hook);
			lua_pushstring(L, id);
		}
		if (task >= 0)
			lua_pushinteger(L, task);
		crashed = lua_pcall(L, lua_gettop(L) - 1, 1, 0);
	}
	*outcome = strdup(lua_tostring(L, -1) ?: "?");
	close_state(L);
	return !crashed;
}

static void trace_entry(const char *hook, const char *id, int task)
{
	char task_id[SB_ID_SIZE] = "null";

	if (task >= 0)
		sprintf(task_id, "%d", task);
	sb_new_call(call);
	sb_trace("enter",
		 "\"call\":\"%s\",\"runtime\":\"runtime/lua\",\"hook\":\"%s\",\"id\":\"%s\","
		 "\"task_id\":%s,\"digest\":\"%s\"",
		 call, hook, id, task_id, script->digest);
}

static int call_hook(const char *hook, const char *id, int task)
{
	bool loading = !strcmp(hook, "init"), ended;
	char *outcome;
	int result;

	python_failed = false;
	*call = '\0';
	if (!loading) {
		if (!(script = sb_script(SKIPS_BOM)))
			return sb_call(PYTHON, "invoke", "(ssi)", hook, id, task);
		trace_entry(hook, id, task);
	}
	ended = run(loading ? NULL : hook, id, task, &outcome) && outcome && !python_failed;
	if (ended && sscanf(outcome, "result %d", &result) == 1 && (!result || !strcmp(hook, "run"))) {
		if (!loading)
			sb_trace("return", "\"call\":\"%s\",\"result\":%d", call, result);
	} else if (!(result = sb_call(PYTHON, "start", "()"))) {
		result = sb_call(PYTHON, "conclude", "(sysyi)", hook, call, script->digest,
				 outcome ?: "not enough memory", !ended);
	} else if (!loading) {
		sb_trace("return", "\"call\":\"%s\",\"result\":%d,\"error\":\"cannot start Python\"",
			 call, result);
	}
	free(outcome);
	return result;
}

static bool ready(void)
{
	return (script = sb_script(SKIPS_BOM));
}

/* Should the exec fail, the hook returns once more. */
static void execs(void)
{
	static char told[SB_NAME_SIZE];

	if (strcmp(told, call))
		sb_trace("return", "\"call\":\"%s\",\"result\":null,\"exec\":true", strcpy(told, call));
}

const sb_direct_t sb_direct = { ready, call_hook, execs };
