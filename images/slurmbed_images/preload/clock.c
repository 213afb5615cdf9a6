/*
 * The time that slurmctld reads, and how it moves for the program that drives a replay.
 *
 * CLOCK_START has the first time. Standard input is a socket, on which the driver sends a line:
 *
 *   run TIME        Run to this time, or to the first launch of a job.
 *   jump TIME       Be at this time at once, and fire the timers that are then overdue.
 *   end JOB STATUS  End a job's script with this wait status. No timer fires.
 *
 * The answer is the time, on a line, once the controller is at rest. Times are nanoseconds. Each
 * launch is told before that, on a line that names the step as Slurm's log would.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"

_Atomic int64_t now;
_Atomic bool launched;
int64_t goal;

/* While the driver ends a job. Others that end at the same moment come before any timer. */
static bool holds_timers;

/* slurmctld's set of the nodes on which a job is ending, and Slurm's way to find a member. */
extern __attribute__((weak)) void *cg_node_bitmap;
extern __attribute__((weak)) int64_t slurm_bit_ffs(void *);

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int64_t moment = now;

	if (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE && clock != CLOCK_TAI)
		return REAL(clock_gettime)(clock, time);
	*time = (struct timespec) { moment / SECOND, moment % SECOND };
	return 0;
}

/* Under another name, as releases of glibc give `zone` different types. */
int time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");

int time_of_day(struct timeval *time, void *)
{
	int64_t moment = now;

	*time = (struct timeval) { moment / SECOND, moment % SECOND / 1000 };
	return 0;
}

time_t time(time_t *copy)
{
	time_t second = now / SECOND;

	return copy ? *copy = second : second;
}

/* Only the timeouts of connections use such a timer, and no time passes during a request. */
int timer_settime(timer_t, int, const struct itimerspec *, struct itimerspec *old)
{
	if (old)
		*old = (struct itimerspec) { 0 };
	return 0;
}

static bool has_input(void)
{
	nfds_t count = 0;

	for (struct waiter *waiter = waiters; waiter; waiter = waiter->next)
		count += waiter->file_count;

	struct pollfd files[count + 1], *end = files;

	for (struct waiter *waiter = waiters; waiter; waiter = waiter->next) {
		if (waiter->file_count)
			end = mempcpy(end, waiter->files, waiter->file_count * sizeof(*end));
	}
	return poll(files, count, 0) > 0;
}

static bool is_before(const struct waiter *one, const struct waiter *other)
{
	int order;

	if (one->deadline != other->deadline)
		return one->deadline < other->deadline;
	return (order = strcmp(one->name, other->name)) ? order < 0 : one->serial < other->serial;
}

struct waiter *next_timer(void)
{
	struct waiter *first = waiters;

	if (!goal || has_input() || (cg_node_bitmap && slurm_bit_ffs(cg_node_bitmap) >= 0))
		return NULL;
	if (!launched && !holds_timers) {
		for (struct waiter *waiter = waiters; waiter; waiter = waiter->next)
			first = is_before(waiter, first) ? waiter : first;

		int64_t next = first->deadline < goal ? first->deadline : goal;

		now = next > now ? next : now;
		if (first->deadline <= goal)
			return first;
	}
	goal = 0;
	launched = false;
	if (dprintf(STDIN_FILENO, "%" PRId64 "\n", now) < 0)
		_exit(1);
	return NULL;
}

static void *serve(void *)
{
	FILE *driver = fdopen(STDIN_FILENO, "r");
	char line[64];
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while (fgets(line, sizeof(line), driver)) {
		uint32_t job, status;
		bool ends = sscanf(line, "end %u %u", &job, &status) == 2;

		if (ends) {
			count_as_busy(1);
			end_script(job, status);
			count_as_busy(-1);
		}
		pthread_mutex_lock(&clock_lock);
		holds_timers = ends;
		goal = ends ? now : atoll(strchr(line, ' '));
		if (!strncmp(line, "jump", 4))
			now = goal;
		pass_on();
	}
	_exit(1);
}

__attribute__((constructor)) static void start(void)
{
	pthread_t keeper;

	now = atoll(getenv("CLOCK_START"));
	/* The programs that slurmctld starts keep the machine's time. */
	unsetenv("LD_PRELOAD");
	REAL(pthread_create)(&keeper, NULL, serve, NULL);
}
