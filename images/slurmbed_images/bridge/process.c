/* What the bridge can learn and do without Python. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "bridge.h"

static const char *program = "";

/* Not argv[0], which callers choose. Debian adds "-wlm" to the daemons' names. */
__attribute__((constructor)) static void identify(void)
{
	static const char *const names[] = { "srun",  "sbatch",     "salloc",     "scrontab",
					     "scrun", "slurmrestd", "slurmstepd", "slurmd" };
	char path[PATH_MAX] = "";
	const char *file;

	if (readlink("/proc/self/exe", path, sizeof(path) - 1) < 0)
		snprintf(path, sizeof(path), "%s", program_invocation_name);
	file = basename(path);
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (!strncmp(file, names[i], strlen(names[i])))
			program = names[i];
}

const char *sb_program(void)
{
	return program;
}

bool sb_program_is(const char *name)
{
	return !strcmp(program, name);
}

sb_envelope_t sb_envelope(void)
{
	sb_envelope_t envelope = { 0 };
	char *path = get_extra_conf_path("slurmbed.envelope");
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t size = 0;

	if (!file) {
		/* A client may be pointed at a slurm.conf of the user's own. A node may not. */
		if (errno == ENOENT && !sb_program_is("slurmstepd"))
			strcpy(envelope.default_runtime, "runtime/oci");
	} else {
		if (getline(&line, &size, file) > 0) {
			sscanf(line, "# slurmbed-envelope 1 default=%255s", envelope.default_runtime);
			envelope.has_files = !strstr(line, " files=\n");
			envelope.has_plugins = strstr(line, ".py");
		}
		fclose(file);
	}
	free(line);
	slurm_xfree((void **) &path);
	return envelope;
}

bool sb_needs_python(const char *runtime)
{
	if (!strncmp(runtime, "runtime/", strlen("runtime/")))
		runtime += strlen("runtime/");
	return strcmp(runtime, "none") && strcmp(runtime, "oci");
}

double sb_now(void)
{
	struct timespec now;

	syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void sb_append(const char *path, const char *data, size_t size)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN }, action;
	struct rlimit limit;
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	bool limited = !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur != RLIM_INFINITY;

	/* A job's `ulimit -f` is meant for its own files, and must not kill it over this one. */
	if (limited) {
		sigaction(SIGXFSZ, &ignore, &action);
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	}
	if (fd < 0 || write(fd, data, size) < 0)
		slurm_error("slurmbed: cannot append to %s: %m", path);
	if (limited) {
		setrlimit(RLIMIT_FSIZE, &limit);
		sigaction(SIGXFSZ, &action, NULL);
	}
	if (fd >= 0)
		close(fd);
}
