/*
 * A hook may end slurmstepd, which slurmd no longer watches. So a copy of slurmstepd stands by
 * during the hook, and takes over if the original exits, is killed or execs.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "bridge.h"

/* Longer than slurmstepd waits for the step's other nodes. */
#define PATIENCE 180
/* slurmstepd opens its socket among its first files. */
#define FIRST_FILES 256

static pid_t copy;
static int held = -1;

/* The thread that would answer is not in the copy. */
static void stop_listening(void)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = 0; fd < FIRST_FILES; fd++) {
		int listens = 0;
		socklen_t size = sizeof(listens);

		if (!getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) && listens)
			dup2(nothing, fd);
	}
}

static void limit_life(void)
{
	sigset_t only_alarm;

	sigemptyset(&only_alarm);
	sigaddset(&only_alarm, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only_alarm, NULL);
	alarm(PATIENCE);
}

bool sb_stand_by(void)
{
	/* Unlike the end of a pipe, a lock does not pass to the processes that the hook forks. */
	struct flock lock = { .l_type = F_WRLCK };
	int result;

	copy = -1;
	held = memfd_create("slurmbed-standby", MFD_CLOEXEC);
	if (held < 0 || fcntl(held, F_SETLK, &lock) || (copy = fork()))
		return false;
	while ((result = fcntl(held, F_SETLKW, &lock)) && errno == EINTR)
		;
	if (result)
		_exit(1);
	stop_listening();
	limit_life();
	return true;
}

void sb_stand_down(void)
{
	if (copy > 0 && !kill(copy, SIGKILL))
		while (waitpid(copy, NULL, 0) < 0 && errno == EINTR)
			;
	if (held >= 0)
		close(held);
}
