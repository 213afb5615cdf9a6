/*
 * Until the middle of 23.11, srun takes no notice of a node whose tasks did not start, as after a
 * failed setup: it waits for the other nodes, and exits with 0.
 */
#include <pthread.h>
#include <signal.h>

#include "bridge.h"

static void (*task_start)(launch_tasks_response_msg_t *);
static slurm_step_id_t step;
static pid_t failed_in;

/* The failed node's one kill misses the tasks that have not yet been executed. */
static void *keep_killing(void *)
{
	do
		sleep(1);
	while (!sb_kill_step(step.job_id, step.step_id));
	return NULL;
}

static void note_task_start(launch_tasks_response_msg_t *response)
{
	pthread_t thread;

	if (response->return_code && !failed_in) {
		failed_in = getpid();
		step = response->step_id;
		if (!pthread_create(&thread, NULL, keep_killing, NULL))
			pthread_detach(thread);
	}
	task_start(response);
}

static void correct_status(int status, void *)
{
	if (!status && failed_in == getpid()) {
		fflush(NULL);
		_exit(1);
	}
}

/* So early that it runs after Slurm's own exit handlers. */
__attribute__((constructor)) static void watch_exit(void)
{
	if (!SB_SINCE(24, 5))
		on_exit(correct_status, NULL);
}

const slurm_step_launch_callbacks_t *sb_watch_launch(const slurm_step_launch_callbacks_t *callbacks)
{
	static __thread slurm_step_launch_callbacks_t watched;

	if (SB_SINCE(24, 5) || !callbacks || !callbacks->task_start || !sb_client_awake())
		return callbacks;
	task_start = callbacks->task_start;
	watched = *callbacks;
	watched.task_start = note_task_start;
	return &watched;
}
