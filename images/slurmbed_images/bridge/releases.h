/* What differs between the headers of Slurm's releases. */
#ifndef SLURMBED_RELEASES_H
#define SLURMBED_RELEASES_H

#include <slurm/slurm.h>

#define SB_SINCE(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

#define SB_SLURM_HAS_RUNTIMES SB_SINCE(26, 11)

#if !SB_SINCE(23, 2)
typedef struct xlist list_t;
typedef struct listIterator list_itr_t;
#define KILL_ARRAY_TASK 0
#endif

/* The requeue's flags after a failed launch. Before 23.02 it is the node that asks for the hold. */
#if SB_SINCE(23, 2)
#define SB_LAUNCH_FAILED JOB_LAUNCH_FAILED
#else
#define SB_LAUNCH_FAILED \
	(slurm_conf.sched_params && strcasestr(slurm_conf.sched_params, "nohold_on_prolog_fail") ? \
		 JOB_PENDING : JOB_LAUNCH_FAILED | JOB_REQUEUE_HOLD)
#endif

#define SB_ID(job, step) \
	((slurm_step_id_t){ .job_id = (job), .step_id = (step), .step_het_comp = NO_VAL })

/* The argument that names a job. */
#if SB_SINCE(26, 5)
#define SB_JOB(job) SB_ID(job, NO_VAL)
#else
#define SB_JOB(job) (job)
#endif

#if SB_SINCE(25, 11)
#define SB_ID_OF(record) (record).step_id.job_id
#else
#define SB_ID_OF(record) (record).job_id
#endif

#if SB_SINCE(25, 11)
#define sb_kill_step(job, step) slurm_kill_job_step(&SB_ID(job, step), SIGKILL, 0)
#elif SB_SINCE(23, 11)
#define sb_kill_step(job, step) slurm_kill_job_step(job, step, SIGKILL, 0)
#else
#define sb_kill_step(job, step) slurm_kill_job_step(job, step, SIGKILL)
#endif

/* The last parameters of the calls that wait for an allocation. */
#if SB_SINCE(26, 5)
#define SB_WAITING time_t timeout, void (*pending)(slurm_step_id_t *), int interrupt_fd
#define SB_WAITING_ARGUMENTS timeout, pending, interrupt_fd
#elif SB_SINCE(25, 11)
#define SB_WAITING time_t timeout, void (*pending)(slurm_step_id_t *)
#define SB_WAITING_ARGUMENTS timeout, pending
#else
#define SB_WAITING time_t timeout, void (*pending)(uint32_t)
#define SB_WAITING_ARGUMENTS timeout, pending
#endif

#endif
