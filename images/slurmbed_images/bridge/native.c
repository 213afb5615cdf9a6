/* Living beside the runtime interface that Slurm has itself from 26.11. */
#include "bridge.h"

char sb_slurms_choice[SB_NAME_SIZE];
pid_t sb_observed_pid;

#if SB_SLURM_HAS_RUNTIMES
void *plugin_context_create(const char *kind, const char *name, void *pointers[],
			    const char *symbols[], size_t size);

/* Slurm carries the name of one of the bridge's runtimes like any other, but has no such plugin. */
void *plugin_context_create(const char *kind, const char *name, void *pointers[],
			    const char *symbols[], size_t size)
{
	if (kind && name && !strcmp(kind, "runtime")) {
		const char *usual = slurm_conf.def_runtime_plugin;

		if (sb_program_is("slurmstepd") && usual && strcmp(name, usual))
			snprintf(sb_slurms_choice, sizeof(sb_slurms_choice), "%s", name);
		if (sb_envelope_carries(name))
			name = "runtime/oci";
	}
	return REAL(plugin_context_create)(kind, name, pointers, symbols, size);
}

#define RUNTIME_OF(structure) (&(structure)->runtime)
#else
#define RUNTIME_OF(structure) ((void) (structure), NULL)
#endif

char **sb_job_runtime(job_desc_msg_t *job)
{
	return RUNTIME_OF(job);
}

char **sb_launch_runtime(slurm_step_launch_params_t *parameters)
{
	return RUNTIME_OF(parameters);
}

/* A Lua function of four strings, for observer.lua. Every Lua has this lua_tolstring. */
int sb_lua_note(void *state)
{
	const char *(*text)(void *, int, size_t *) = dlsym(RTLD_DEFAULT, "lua_tolstring");
	int open;

	if (!text)
		return 0;
	open = sb_call(SB_OBSERVER, "note", "(yyyy)", text(state, 1, NULL), text(state, 2, NULL),
		       text(state, 3, NULL), text(state, 4, NULL));
	sb_observed_pid = open > 0 ? getpid() : 0;
	return 0;
}
