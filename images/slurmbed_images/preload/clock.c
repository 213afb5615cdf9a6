/*
 * The time that slurmctld reads, and how it moves for the program that drives a replay.
 *
 * CLOCK_START has the first second. Standard input is a socket, on which the driver sends a time.
 * The clock runs to it, or to the first launch of a job, and stops with the controller at rest. It
 * answers with the time and the number of launches so far. Each has 64 bits; times are nanoseconds.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "clock.h"

#define REQUEST_BATCH_JOB_LAUNCH 4005

_Atomic int64_t now;
int64_t goal;

static _Atomic int64_t launches;
static int64_t known_launches;
/* slurmctld's set of the nodes on which a job is ending, and Slurm's way to find a member. */
static void **completing;
static int64_t (*first_member)(void *);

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
int timer_settime(timer_t timer, int flags, const struct itimerspec *, struct itimerspec *old)
{
	return REAL(timer_settime)(timer, flags, &(struct itimerspec) { 0 }, old);
}

/* slurmctld frees the order to launch a batch job once a node has it. Releases differ in the call. */
void slurm_free_job_launch_msg(void *message)
{
	launches += message != NULL;
	REAL(slurm_free_job_launch_msg)(message);
}

int slurm_free_msg_data(uint16_t type, void *message)
{
	if (type != REQUEST_BATCH_JOB_LAUNCH)
		return REAL(slurm_free_msg_data)(type, message);
	slurm_free_job_launch_msg(message);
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

	if (!goal || has_input() || (*completing && first_member(*completing) >= 0))
		return NULL;
	if (launches == known_launches) {
		for (struct waiter *waiter = waiters; waiter; waiter = waiter->next)
			first = is_before(waiter, first) ? waiter : first;

		int64_t next = first->deadline < goal ? first->deadline : goal;

		now = next > now ? next : now;
		if (first->deadline <= goal)
			return first;
	}

	int64_t answer[2] = { now, known_launches = launches };

	goal = 0;
	if (write(STDIN_FILENO, answer, sizeof(answer)) != sizeof(answer))
		_exit(1);
	return NULL;
}

static void *serve(void *)
{
	int64_t asked;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	while (read(STDIN_FILENO, &asked, sizeof(asked)) == sizeof(asked)) {
		pthread_mutex_lock(&clock_lock);
		goal = asked;
		pass_on();
	}
	_exit(1);
}

__attribute__((constructor)) static void start(void)
{
	pthread_t keeper;

	now = atoll(getenv("CLOCK_START")) * SECOND;
	/* The programs that slurmctld starts keep the machine's time. */
	unsetenv("LD_PRELOAD");
	completing = dlsym(RTLD_DEFAULT, "cg_node_bitmap");
	first_member = dlsym(RTLD_DEFAULT, "slurm_bit_ffs");
	if (!completing || !first_member || !REAL(slurm_free_job_launch_msg)) {
		fputs("fatal: a replay needs a Slurm that was built with its shared library\n", stderr);
		_exit(1);
	}
	REAL(pthread_create)(&keeper, NULL, serve, NULL);
}
