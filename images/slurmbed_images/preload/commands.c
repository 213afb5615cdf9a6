/*
 * Turn one of Slurm's commands into a server that forks for each run, so that it links, reads
 * slurm.conf and loads its plugins only once.
 *
 * Standard output is a socket. A request is its size in 32 bits, then strings that each end in a
 * null: a user's name, their uid and gid and groups with spaces between, and the command line.
 * The answer is all that the command prints, a null, its exit status and another null.
 */
#include <grp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "real.h"

/* How a fork ends, unless its command dies. */
enum { HUNG_UP = 124, ANSWERED };

typedef int main_function(int count, char **arguments, char **environment);

extern __attribute__((weak)) void slurm_init(const char *conf);
extern __attribute__((weak)) int slurm_ping(int controller);

static main_function *command;

/* sbatch sleeps to try a full controller again, but no time passes for the controller meanwhile. */
unsigned sleep(unsigned)
{
	exit(1);
}

static void become(const char *user, char *numbers)
{
	gid_t groups[strlen(numbers)];
	uid_t uid = strtoul(numbers, &numbers, 10);
	gid_t gid = strtoul(numbers, &numbers, 10);
	size_t count = 0;

	while (*numbers)
		groups[count++] = strtoul(numbers, &numbers, 10);
	if (setgroups(count, groups) || setgid(gid) || setuid(uid)) {
		perror(user);
		_exit(1);
	}
	setenv("USER", user, 1);
	setenv("LOGNAME", user, 1);
}

static void answer(int status)
{
	dprintf(STDOUT_FILENO, "%c%d%c", 0, status, 0);
}

/* The driver need not wait for the fork's memory to be freed. */
static void answer_at_exit(int status, void *)
{
	fflush(NULL);
	answer(status);
	_exit(ANSWERED);
}

/* Wait for one request, and run the command. */
static int run(void)
{
	uint32_t size;
	char *request, **strings;
	int count = 0;

	if (recv(STDOUT_FILENO, &size, sizeof(size), MSG_WAITALL) != sizeof(size) ||
	    recv(STDOUT_FILENO, request = malloc(size), size, MSG_WAITALL) != size)
		_exit(HUNG_UP);
	strings = calloc(size + 1, sizeof(*strings));
	for (char *next = request; next < request + size; next += strlen(next) + 1)
		strings[count++] = next;
	become(strings[0], strings[1]);
	lseek(STDIN_FILENO, 0, SEEK_SET);
	on_exit(answer_at_exit, NULL);
	return command(count - 2, strings + 2, environ);
}

static int serve(int, char **, char **)
{
	pid_t child;
	int status;

	unsetenv("LD_PRELOAD");
	slurm_init(NULL);
	/* Some plugins, and the resolver, load only for the first request. */
	slurm_ping(0);
	while ((child = fork()) > 0 && waitpid(child, &status, 0) == child) {
		if (WIFSIGNALED(status))
			answer(-WTERMSIG(status));
		else if (WEXITSTATUS(status) == HUNG_UP)
			return 0;
		else if (WEXITSTATUS(status) != ANSWERED)
			answer(WEXITSTATUS(status));
	}
	return child ? 1 : run();
}

int __libc_start_main(main_function *main, int count, char **arguments, void *start, void *end, void *unload,
		      void *stack)
{
	command = main;
	return REAL(__libc_start_main)(serve, count, arguments, start, end, unload, stack);
}
