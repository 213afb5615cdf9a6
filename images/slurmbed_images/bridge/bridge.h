/*
 * The bridge catches calls in Slurm's own programs and hands them to slurmbed_runtime.
 *
 * libslurmbed-core.so is linked into the submitting commands, slurmrestd, slurmd and slurmstepd,
 * and has the callbacks of a SPANK plugin. Another SPANK plugin may call what is declared here, but
 * must not link to the library: Slurm would find those callbacks through it and call them twice.
 */
#ifndef SLURMBED_BRIDGE_H
#define SLURMBED_BRIDGE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "../preload/real.h"
#include "exported.h"
#include "releases.h"

/* A pointer, as the "K" of sb_call's format. */
#define SB_ADDRESS(pointer) ((unsigned long long) (uintptr_t) (pointer))

/* Names a step's runtime in its environment; slurmstepd reads and removes it. */
#define SB_RUNTIME_VARIABLE "SLURMBED_RUNTIME"
/* Its value for a step whose launch a client hook has refused. */
#define SB_REFUSED "!"
#define SB_NAME_SIZE 512

#define SB_OPTIONS "slurmbed_runtime.bridge.options"
#define SB_OBSERVER "slurmbed_runtime.bridge.observer"

/*
 * Calls a Python function, starting the interpreter if need be. `format` describes a tuple as
 * for Py_BuildValue, such as "(Ky)". Returns the function's integer, or 0 for None. Returns -1,
 * having logged why, if Python cannot start or the function raises.
 */
int sb_call(const char *module, const char *function, const char *format, ...);

/* Whether this thread is inside sb_call. */
bool sb_calling(void);

bool sb_program_is(const char *name);

/* The envelope's first line, as it is now. */
typedef struct {
	char default_runtime[256]; /* empty if the line is damaged */
	bool has_files;
	bool has_plugins;
} sb_envelope_t;

sb_envelope_t sb_envelope(void);

/* Whether the envelope has the file of a runtime, which is then the bridge's and not Slurm's. */
bool sb_envelope_carries(const char *runtime);

/* The name without its "runtime/". */
const char *sb_short_name(const char *runtime);

/* False for runtime/none and runtime/oci, which add nothing to stock Slurm. */
bool sb_needs_python(const char *runtime);

/* Clients. Loads the default runtime once, and tells whether Python takes part so far. */
bool sb_client_awake(void);

/* Holds back what the command prints from now on, to add options to it if it is the usage. */
void sb_catch_usage(void);

/* Returns false at once, and true in a copy of the process if that ends before sb_stand_down. */
bool sb_stand_by(void);
void sb_stand_down(void);

/* The runtime that Slurm's own interface has for this step, unless that is its default. */
extern char sb_slurms_choice[SB_NAME_SIZE];

/* The process in which Slurm's own runtime/lua is inside a hook, or 0. */
extern pid_t sb_observed_pid;

/* The callbacks to launch a step with, so that an old srun fails when a node does. */
const slurm_step_launch_callbacks_t *sb_watch_launch(const slurm_step_launch_callbacks_t *callbacks);

/* More of libslurmfull that no installed header declares. */
void slurm_log_var(int level, const char *format, ...);
void *slurm_xcalloc(size_t count, size_t size, bool clear, bool try, const char *file, int line,
		    const char *function);
void slurm_xfree(void **pointer);

/* Zeroed memory that Slurm may free. */
static inline void *sb_allocate(size_t size)
{
	return slurm_xcalloc(1, size, true, false, __FILE__, __LINE__, __func__);
}

static inline void sb_log(int level, const char *text)
{
	slurm_log_var(level, "%s", text);
}

#endif
