/* The C of `_slurmbed_jobs`, which a Python outside Slurm's programs loads after libslurm. */
#include "bridge.h"

char *slurm_job_state_string(uint32_t state);

/* NULL, with errno set, if the controller does not tell of the job. */
static inline slurm_job_info_t *sb_load_job(uint32_t job_id)
{
	job_info_msg_t *jobs = NULL;

	if (slurm_load_job(&jobs, SB_JOB(job_id), SHOW_ALL))
		return NULL;
	/* The answer about an array's or a het job's first member has all the others too. */
	for (uint32_t i = 0; i < jobs->record_count; i++)
		if (SB_ID_OF(jobs->job_array[i]) == job_id)
			return &jobs->job_array[i];
	errno = ESLURM_INVALID_JOB_ID;
	return NULL;
}
