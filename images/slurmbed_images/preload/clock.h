/*
 * A clock for slurmctld that stands still while any thread has work, and then jumps to the next
 * timer. waits.c notes what each thread waits for, clock.c moves the time, and nodes.c stands
 * in for the nodes.
 */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "real.h"

#define HIDDEN __attribute__((visibility("hidden")))
#define SECOND 1000000000LL
#define NEVER INT64_MAX

/* An idle thread. It waits for a `key` to be signalled, for its `deadline`, or for its `files`. */
struct waiter {
	struct waiter *next;
	const void *key;
	int64_t deadline;
	const struct pollfd *files;
	nfds_t file_count;
	bool signalled;
	/* Timers that fall together fire in the order of these, which is the same in every run. */
	char name[16];
	unsigned serial;
	sem_t woken;
};

/* All that follows is under this lock, but `now` may be read without it. */
extern HIDDEN pthread_mutex_t clock_lock;
extern HIDDEN struct waiter *waiters;
extern HIDDEN _Atomic int64_t now;
/* The time to which the clock may run, or 0 while it must stand. */
extern HIDDEN int64_t goal;

/* Whether a job was launched since the driver was last told the time. It needs no lock. */
extern HIDDEN _Atomic bool launched;

/* With all threads idle: move the time to the next timer and return its waiter, if one is due. */
HIDDEN struct waiter *next_timer(void);
/*
 * Give up the lock, and fire the next timer if all threads are idle. The last thread to fall idle
 * does so itself, as switches between threads are most of what a replay costs.
 */
HIDDEN void pass_on(void);
/* Add to the threads that have work, for one that slurmctld did not start. This takes the lock. */
HIDDEN void count_as_busy(int threads);
/* Tell slurmctld that a job's script has ended with a wait status. */
HIDDEN void end_script(uint32_t job, uint32_t status);
