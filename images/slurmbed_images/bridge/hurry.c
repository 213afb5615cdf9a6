/*
 * A replay's clock stands still while a node ends a job. slurmd and slurmstepd sleep between their
 * looks at that job, so this makes their sleeps a fiftieth as long.
 */
#include <time.h>
#include <unistd.h>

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
