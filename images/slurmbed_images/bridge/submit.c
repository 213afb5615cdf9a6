/* The client hooks: each is taken at the library call that sends its subject to Slurm. */
#include "bridge.h"

#define JOBS "slurmbed_runtime.bridge.jobs"
#define STEPS "slurmbed_runtime.bridge.steps"

char *sb_interactive_command;

/* These take one job description or a list of them, and leave a refusal's code in errno. */
static bool refuses(const char *function, const job_desc_msg_t *job, list_t *jobs)
{
	if (!sb_client_awake())
		return false;
	errno = sb_call(JOBS, function, "(KK)", SB_ADDRESS(job), SB_ADDRESS(jobs));
	return errno;
}

int slurm_submit_batch_job(job_desc_msg_t *job, submit_response_msg_t **response)
{
	if (refuses("submit", job, NULL))
		return SLURM_ERROR;
	return REAL(slurm_submit_batch_job)(job, response);
}

int slurm_submit_batch_het_job(list_t *jobs, submit_response_msg_t **response)
{
	if (refuses("submit", NULL, jobs))
		return SLURM_ERROR;
	return REAL(slurm_submit_batch_het_job)(jobs, response);
}

int slurm_job_will_run(job_desc_msg_t *job)
{
	return refuses("test", job, NULL) ? SLURM_ERROR : REAL(slurm_job_will_run)(job);
}

int slurm_het_job_will_run(list_t *jobs)
{
	return refuses("test", NULL, jobs) ? SLURM_ERROR : REAL(slurm_het_job_will_run)(jobs);
}

resource_allocation_response_msg_t *slurm_allocate_resources_blocking(const job_desc_msg_t *job,
								      SB_WAITING)
{
	resource_allocation_response_msg_t *granted;

	if (refuses("submit", job, NULL))
		return NULL;
	granted = REAL(slurm_allocate_resources_blocking)(job, SB_WAITING_ARGUMENTS);
	if (granted && sb_program_is("scrun") && sb_client_awake())
		sb_call(JOBS, "granted_to_scrun", "(K)", SB_ADDRESS(granted));
	return granted;
}

list_t *slurm_allocate_het_job_blocking(list_t *jobs, SB_WAITING)
{
	if (refuses("submit", NULL, jobs))
		return NULL;
	return REAL(slurm_allocate_het_job_blocking)(jobs, SB_WAITING_ARGUMENTS);
}

crontab_update_response_msg_t *slurm_update_crontab(uid_t uid, gid_t gid, char *crontab,
						    list_t *jobs)
{
	crontab_update_response_msg_t *refusal;
	int code;

	if (!refuses("submit", NULL, jobs))
		return REAL(slurm_update_crontab)(uid, gid, crontab, jobs);
	/* scrontab reads the reply without looking for NULL. */
	code = errno;
	refusal = sb_allocate(sizeof(*refusal));
	refusal->return_code = code;
	refusal->err_msg = slurm_xstrdup("the runtime refused the job");
	refusal->failed_lines = slurm_xstrdup("");
	return refusal;
}

int slurm_job_step_create(void *request, void **response)
{
	if (sb_client_awake() && sb_call(STEPS, "create", "(K)", SB_ADDRESS(request))) {
		errno = SLURM_ERROR;
		return SLURM_ERROR;
	}
	return REAL(slurm_job_step_create)(request, response);
}

/*
 * After an error srun would wait out KillWait for tasks that never started. When it exits instead,
 * its shepherd process ends the job that it allocated.
 */
static void apply_launch(const slurm_step_launch_params_t *parameters)
{
	if (sb_client_awake() && sb_call(STEPS, "launch", "(K)", SB_ADDRESS(parameters)))
		exit(1);
}

int slurm_step_launch(slurm_step_ctx_t *step, const slurm_step_launch_params_t *parameters,
		      const slurm_step_launch_callbacks_t *callbacks)
{
	apply_launch(parameters);
	return REAL(slurm_step_launch)(step, parameters, sb_watch_launch(callbacks));
}

int slurm_step_launch_add(slurm_step_ctx_t *step, slurm_step_ctx_t *first,
			  const slurm_step_launch_params_t *parameters, char *nodes)
{
	apply_launch(parameters);
	return REAL(slurm_step_launch_add)(step, first, parameters, nodes);
}
