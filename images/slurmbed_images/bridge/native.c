/* Living beside the runtime interface that Slurm has itself from 26.11. */
#include "bridge.h"

char sb_slurms_choice[SB_NAME_SIZE];
pid_t sb_observed_pid;

#if SB_SLURM_HAS_RUNTIMES
/* Slurm carries the name of one of the bridge's runtimes like any other, but has no such plugin. */
static const char *plugin_for(const char *runtime)
{
	return runtime && sb_envelope_carries(runtime) ? "runtime/oci" : runtime;
}

void *plugin_context_create(const char *kind, const char *name, void *pointers[],
			    const char *symbols[], size_t size)
{
	if (kind && !strcmp(kind, "runtime"))
		name = plugin_for(name);
	return REAL(plugin_context_create)(kind, name, pointers, symbols, size);
}

/*
 * Ubuntu links libslurmfull with -Bsymbolic-functions, so that its own calls never reach the
 * function above. This call comes from slurmstepd itself. The pre-release has no `index`.
 */
int runtime_g_init(const char *name, int context, int *index)
{
	const char *usual = slurm_conf.def_runtime_plugin;

	if (sb_program_is("slurmstepd")) {
		if (!name || !*name)
			name = usual;
		else if (usual && strcmp(sb_short_name(name), sb_short_name(usual)))
			snprintf(sb_slurms_choice, sizeof(sb_slurms_choice), "%s", name);
		name = plugin_for(name);
	}
	return REAL(runtime_g_init)(name, context, index);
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
