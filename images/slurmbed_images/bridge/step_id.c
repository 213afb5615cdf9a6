/* The id that slurmstepd's hooks get: JOB[_ARRAY_TASK|+HET_OFFSET].STEP[+HET_COMPONENT]. */
#include "bridge.h"

/* From srun: LEADER+OFFSET in a het job, +COMPONENT in a het step. */
#define HET_VARIABLE "SLURMBED_HET"

/* The id of the het job that a job belongs to, or 0. Asks the controller. */
static uint32_t het_job_id(uint32_t job_id)
{
	job_info_msg_t *jobs = NULL;
	uint32_t leader = 0;

	if (slurm_load_job(&jobs, SB_JOB(job_id), SHOW_ALL) == SLURM_SUCCESS) {
		if (jobs->record_count)
			leader = jobs->job_array[0].het_job_id;
		slurm_free_job_info_msg(jobs);
	}
	return leader;
}

static const char *step_name(uint32_t step)
{
	switch (step) {
	case SLURM_BATCH_SCRIPT:
		return "batch";
	case SLURM_EXTERN_CONT:
		return "extern";
	case SLURM_INTERACTIVE_STEP:
		return "interactive";
	}
	return NULL;
}

void sb_step_id(spank_t spank, char id[SB_ID_SIZE])
{
	uint32_t job, step, array, task = NO_VAL, leader, offset;
	char het[SB_ID_SIZE] = "";

	spank_get_item(spank, S_JOB_ID, &job);
	spank_get_item(spank, S_JOB_STEPID, &step);
	spank_get_item(spank, S_JOB_ARRAY_ID, &array);
	spank_get_item(spank, S_JOB_ARRAY_TASK_ID, &task);
	spank_getenv(spank, HET_VARIABLE, het, sizeof(het));
	spank_unsetenv(spank, HET_VARIABLE);
	if (step == SLURM_EXTERN_CONT && (leader = het_job_id(job)))
		sprintf(het, "%u+0", leader);

	if (task != NO_VAL)
		id += sprintf(id, "%u_%u", array, task);
	else if (sscanf(het, "%u+%u", &leader, &offset) == 2)
		id += sprintf(id, "%u+%u", leader, offset);
	else
		id += sprintf(id, "%u", job);
	id += step_name(step) ? sprintf(id, ".%s", step_name(step)) : sprintf(id, ".%u", step);
	if (sscanf(het, "+%u", &offset) == 1)
		sprintf(id, "+%u", offset);
}
