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

/* The caller frees it. NULL, with errno set, if there is no envelope to open. */
static char *first_line(void)
{
	char *path = get_extra_conf_path("slurmbed.envelope"), *line = NULL;
	FILE *file = fopen(path, "re");
	int failure = errno;
	size_t size = 0;

	slurm_xfree((void **) &path);
	if (!file) {
		errno = failure;
		return NULL;
	}
	if (getline(&line, &size, file) < 0) {
		free(line);
		line = strdup(" files=\n");
	}
	fclose(file);
	return line;
}

sb_envelope_t sb_envelope(void)
{
	sb_envelope_t envelope = { 0 };
	char *line = first_line();

	if (line) {
		sscanf(line, "# slurmbed-envelope 1 default=%255s", envelope.default_runtime);
		envelope.has_files = !strstr(line, " files=\n");
		envelope.has_plugins = strstr(line, ".py");
	} else if (errno == ENOENT && !sb_program_is("slurmstepd")) {
		/* A client may be pointed at a slurm.conf of the user's own. A node may not. */
		strcpy(envelope.default_runtime, "runtime/oci");
	}
	free(line);
	return envelope;
}

const char *sb_short_name(const char *runtime)
{
	return runtime + (strncmp(runtime, "runtime/", strlen("runtime/")) ? 0 : strlen("runtime/"));
}

bool sb_envelope_carries(const char *runtime)
{
	char wanted[SB_NAME_SIZE] = "runtime.lua", *line = first_line(), *file;
	char *files = line ? strstr(line, " files=") : NULL;
	bool found = false;

	if (strcmp(sb_short_name(runtime), "lua"))
		snprintf(wanted, sizeof(wanted), "%s.py", sb_short_name(runtime));
	while (!found && (file = strsep(&files, "=,\n")))
		found = !strcmp(file, wanted);
	free(line);
	return found;
}

bool sb_needs_python(const char *runtime)
{
	return strcmp(sb_short_name(runtime), "none") && strcmp(sb_short_name(runtime), "oci");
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
