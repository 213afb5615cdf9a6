/* A replay's clock stands still while a node ends a job. This makes slurmd and slurmstepd quick at it. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* They sleep between their looks at the job. */
#define SPEED 50

static int doze(long long nanoseconds)
{
	return nanosleep(&(struct timespec) { nanoseconds / 1000000000, nanoseconds % 1000000000 }, NULL);
}

int usleep(useconds_t microseconds)
{
	return doze(microseconds * 1000LL / SPEED);
}

unsigned sleep(unsigned seconds)
{
	doze(seconds * 1000000000LL / SPEED);
	return 0;
}

/*
 * Before it signals a job's process group, slurmstepd reads about every process on the machine, in
 * search of one that dumps its core. No job here does, so it gets a folder that lists none.
 */
DIR *opendir(const char *path)
{
	int folder = open(strcmp(path, "/proc") ? path : "/proc/sys", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return folder < 0 ? NULL : fdopendir(folder);
}
