/*
 * To load a user's login environment (sbatch --export=NONE, scrontab), slurmd clones into new
 * namespaces, and dies if it may not. It forks instead where the kernel's limit on them reads 0.
 * This is a library of its own, as it needs none of Slurm's headers.
 */
#include <stdio.h>
#include <string.h>

#include "real.h"

FILE *slurmbed_cpuinfo(void);

FILE *fopen(const char *path, const char *mode)
{
	static char zero[] = "0\n";
	FILE *made_up;

	if (!strcmp(path, "/proc/cpuinfo") && (made_up = slurmbed_cpuinfo()))
		return made_up;
	if (!strcmp(path, "/proc/sys/user/max_pid_namespaces"))
		return fmemopen(zero, strlen(zero), "r");
	return REAL(fopen)(path, mode);
}
