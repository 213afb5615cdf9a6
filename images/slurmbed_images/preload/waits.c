/*
 * Every way in which a thread of slurmctld waits with nothing to do. Any other wait counts as work:
 * for a lock, for munged, or for slurmdbd's answer. So a slow machine only holds the clock for longer.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "clock.h"

#define QUICK_POLLS 20
#define BRIEFLY_MICROSECONDS 300
/* In newer releases, the thread that listens to slurmscriptd looks up after so long, for nothing. */
#define IDLE_POLL_MILLISECONDS 60000

struct thread {
	struct thread *next;
	pthread_t id;
	unsigned serial;
	void *(*start)(void *);
	void *argument;
};

pthread_mutex_t clock_lock = PTHREAD_MUTEX_INITIALIZER;
struct waiter *waiters;

static struct thread *threads;
static __thread unsigned serial;
static __thread bool is_main;
static int busy = 1;

static void delist(struct waiter *waiter)
{
	struct waiter **link = &waiters;

	while (*link != waiter)
		link = &(*link)->next;
	*link = waiter->next;
	busy++;
}

void pass_on(void)
{
	struct waiter *due = busy ? NULL : next_timer();

	if (due)
		delist(due);
	pthread_mutex_unlock(&clock_lock);
	if (due)
		sem_post(&due->woken);
}

void count_as_busy(int more)
{
	pthread_mutex_lock(&clock_lock);
	busy += more;
	pthread_mutex_unlock(&clock_lock);
}

/* This takes the lock held, and gives it up. */
static void enlist(struct waiter *waiter)
{
	waiter->serial = serial;
	waiter->next = waiters;
	waiters = waiter;
	busy--;
	pass_on();
}

/* A thread names itself before it first waits. */
static const char *own_name(void)
{
	static __thread char name[16];

	if (!*name)
		prctl(PR_GET_NAME, name);
	return name;
}

/* These threads serve a federation and a restart, and a replay has neither. They never wake. */
static bool is_needless(void)
{
	return !strncmp(own_name(), "fed_", 4) || !strcmp(own_name(), "sstate");
}

/* Like `enlist`. Return whether the key was signalled before the deadline. */
static bool await(const void *key, int64_t deadline)
{
	struct waiter self = { .key = key, .deadline = deadline };

	strcpy(self.name, own_name());
	if (is_needless())
		self = (struct waiter) { .deadline = NEVER };
	sem_init(&self.woken, 0, 0);
	enlist(&self);
	while (sem_wait(&self.woken))
		;
	return self.signalled;
}

static void signal_key(const void *key, bool all)
{
	for (struct waiter *waiter = waiters, *next; waiter; waiter = next) {
		next = waiter->next;
		if (waiter->key != key || waiter->signalled)
			continue;
		waiter->signalled = true;
		/*
		 * The main scheduler waits its turn as a timer does. Else it would see some of the nodes
		 * that come free at one moment, and which ones would depend on the machine's load.
		 */
		if (strcmp(waiter->name, "sched_agent")) {
			delist(waiter);
			sem_post(&waiter->woken);
		} else {
			waiter->deadline = now;
		}
		if (!all)
			break;
	}
}

static int wait_on(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
	bool signalled;

	pthread_mutex_lock(&clock_lock);
	pthread_mutex_unlock(mutex);
	signalled = await(condition, deadline);
	pthread_mutex_lock(mutex);
	return signalled ? 0 : ETIMEDOUT;
}

int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
	return wait_on(condition, mutex, NEVER);
}

/*
 * Fair share's thread adds a period to its last deadline, so after a jump it would make every pass
 * that it has missed. One pass covers them all, so this moves its deadline past the others.
 */
static void skip_periods(struct timespec *until)
{
	static __thread time_t last;
	time_t period = until->tv_sec - last, missed = now / SECOND - until->tv_sec;

	if (last && period > 0 && missed > 0 && !strcmp(own_name(), "decay"))
		until->tv_sec += (missed / period + 1) * period;
	last = until->tv_sec;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until)
{
	bool in_range = until->tv_sec < NEVER / SECOND;

	skip_periods((struct timespec *) until);
	return wait_on(condition, mutex, in_range ? until->tv_sec * SECOND + until->tv_nsec : NEVER);
}

static int notify(pthread_cond_t *condition, bool all)
{
	pthread_mutex_lock(&clock_lock);
	signal_key(condition, all);
	pthread_mutex_unlock(&clock_lock);
	return 0;
}

int pthread_cond_signal(pthread_cond_t *condition)
{
	return notify(condition, false);
}

int pthread_cond_broadcast(pthread_cond_t *condition)
{
	return notify(condition, true);
}

/* Only the main thread sleeps as a timer. The others do so to poll for each other's work. */
int usleep(useconds_t microseconds)
{
	static __thread unsigned polls;

	if (!is_main && !is_needless()) {
		/* That work is seldom more than a turn away, as all threads share a CPU. */
		if (microseconds <= 1 || ++polls < QUICK_POLLS)
			return sched_yield();
		return REAL(usleep)(microseconds < BRIEFLY_MICROSECONDS ? microseconds : BRIEFLY_MICROSECONDS);
	}
	pthread_mutex_lock(&clock_lock);
	await(NULL, now + microseconds * 1000LL);
	return 0;
}

unsigned sleep(unsigned seconds)
{
	while (seconds--)
		usleep(1000000);
	return 0;
}

static void resume(struct waiter *waiter)
{
	int earlier = errno;

	pthread_mutex_lock(&clock_lock);
	delist(waiter);
	pthread_mutex_unlock(&clock_lock);
	errno = earlier;
}

/* A file stays ready until its thread counts as busy again, so the clock cannot slip in between. */
int poll(struct pollfd *files, nfds_t count, int milliseconds)
{
	struct waiter self = { .deadline = NEVER, .files = files, .file_count = count };
	int ready;

	if (milliseconds >= 0 && milliseconds != IDLE_POLL_MILLISECONDS)
		return REAL(poll)(files, count, milliseconds);
	pthread_mutex_lock(&clock_lock);
	enlist(&self);
	ready = REAL(poll)(files, count, -1);
	resume(&self);
	return ready;
}

int __poll_chk(struct pollfd *files, nfds_t count, int milliseconds, size_t)
{
	return poll(files, count, milliseconds);
}

int epoll_wait(int file, struct epoll_event *events, int most, int milliseconds)
{
	struct pollfd own = { .fd = file, .events = POLLIN };
	int ready;

	while (!(ready = REAL(epoll_wait)(file, events, most, milliseconds < 0 ? 0 : milliseconds)) &&
	       milliseconds < 0) {
		if (poll(&own, 1, -1) < 0)
			return -1;
	}
	return ready;
}

int sigwait(const sigset_t *signals, int *got)
{
	struct waiter self = { .deadline = NEVER };
	int result;

	pthread_mutex_lock(&clock_lock);
	enlist(&self);
	result = REAL(sigwait)(signals, got);
	resume(&self);
	return result;
}

static void end_thread(void *ended)
{
	struct thread **link = &threads;

	pthread_mutex_lock(&clock_lock);
	while (*link != ended)
		link = &(*link)->next;
	*link = (*link)->next;
	signal_key(ended, true);
	free(ended);
	busy--;
	pass_on();
}

static void *run_thread(void *given)
{
	struct thread *self = given;
	void *result;

	serial = self->serial;
	pthread_cleanup_push(end_thread, self);
	result = self->start(self->argument);
	pthread_cleanup_pop(true);
	return result;
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *), void *argument)
{
	static unsigned made;
	struct thread *new = malloc(sizeof(*new));
	int error;

	if (!new)
		return EAGAIN;
	pthread_mutex_lock(&clock_lock);
	*new = (struct thread) { .next = threads, .serial = ++made, .start = start, .argument = argument };
	if ((error = REAL(pthread_create)(id, attributes, run_thread, new))) {
		free(new);
	} else {
		new->id = *id;
		threads = new;
		busy++;
	}
	pthread_mutex_unlock(&clock_lock);
	return error;
}

int pthread_join(pthread_t id, void **result)
{
	struct thread *thread;

	pthread_mutex_lock(&clock_lock);
	for (thread = threads; thread && !pthread_equal(thread->id, id);)
		thread = thread->next;
	if (thread)
		await(thread, NEVER);
	else
		pthread_mutex_unlock(&clock_lock);
	return REAL(pthread_join)(id, result);
}

/* A fork has none of the other threads, and one of them may have held the lock. */
static void forget_others(void)
{
	pthread_mutex_init(&clock_lock, NULL);
	waiters = NULL;
	goal = 0;
}

__attribute__((constructor)) static void prepare(void)
{
	is_main = true;
	pthread_atfork(NULL, NULL, forget_others);
}
