/*
 * The hardware that slurmd finds, if its host has a file of "SOCKETS CORES THREADS MEGABYTES".
 * Slurm lays tasks out on those CPUs, and the kernel gets each as one of the machine's, in turn.
 * This goes in the library of slurmd.c.
 */
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "real.h"

static long sockets, cores, threads, megabytes;
/* How many CPUs to tell a Slurm that was built without hwloc, which asks the system itself. */
static long counted;
static cpu_set_t allowed;
static int real_cpus[CPU_SETSIZE], real_count;

__attribute__((constructor)) static void read_hardware(void)
{
	FILE *file = fopen("/etc/slurmbed/hardware", "re");
	char shape[96];

	if (!file)
		return;
	if (fscanf(file, "%ld %ld %ld %ld", &sockets, &cores, &threads, &megabytes) != 4)
		sockets = megabytes = 0;
	fclose(file);
	if (!sockets)
		return;
	if (!sched_getaffinity(1, sizeof(allowed), &allowed)) {
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
			if (CPU_ISSET(cpu, &allowed))
				real_cpus[real_count++] = cpu;
	}
	if (!dlsym(RTLD_DEFAULT, "hwloc_topology_init"))
		counted = sockets * cores * threads;
	/* hwloc's plugins look for real devices, and to load them takes a third of slurmd's start. */
	setenv("HWLOC_PLUGINS_PATH", "", 1);
	/* slurmstepd learns the shape from slurmd, and its PMIx must tell MPI of the real CPUs. */
	snprintf(shape, sizeof(shape), "socket:%ld core:%ld pu:%ld", sockets, cores, threads);
	if (strstr(program_invocation_short_name, "slurmstepd"))
		unsetenv("HWLOC_SYNTHETIC");
	else
		setenv("HWLOC_SYNTHETIC", shape, 1);
}

/* What to read for /proc/cpuinfo. NULL for the real one. */
FILE *slurmbed_cpuinfo(void)
{
	FILE *file = counted ? tmpfile() : NULL;

	if (!file)
		return NULL;
	for (long cpu = 0; cpu < counted; cpu++)
		fprintf(file, "processor : %ld\nphysical id : %ld\nsiblings : %ld\ncore id : %ld\ncpu cores : %ld\n\n",
			cpu, cpu / (cores * threads), cores * threads, cpu / threads % cores, cores);
	rewind(file);
	return file;
}

long sysconf(int name)
{
	if (name == _SC_PHYS_PAGES && megabytes)
		return megabytes * (1048576 / REAL(sysconf)(_SC_PAGESIZE));
	if ((name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) && counted)
		return counted;
	return REAL(sysconf)(name);
}

/* A CPU that the machine has stays itself, as Slurm also passes on lists that the kernel gave it. */
static int fold(int cpu)
{
	return CPU_ISSET(cpu, &allowed) ? cpu : real_cpus[cpu % real_count];
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask)
{
	cpu_set_t folded;

	if (!real_count)
		return syscall(SYS_sched_setaffinity, pid, size, mask);
	CPU_ZERO(&folded);
	for (size_t cpu = 0; cpu < size * CHAR_BIT; cpu++)
		if (CPU_ISSET_S(cpu, size, mask))
			CPU_SET(fold(cpu), &folded);
	return syscall(SYS_sched_setaffinity, pid, sizeof(folded), &folded);
}

static int is_cpuset(int descriptor)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", descriptor);
	return readlink(link, path, sizeof(path) - 1) > 0 && !fnmatch("/sys/fs/cgroup/*/cpuset.cpus", path, 0);
}

/* Turn a list such as "0,4-5" into one of the machine's CPUs. The caller frees it. */
static char *fold_list(char *list)
{
	char *folded = calloc(real_count, 6), *end = folded;
	cpu_set_t seen;

	CPU_ZERO(&seen);
	for (char *range; folded && (range = strsep(&list, ","));) {
		int first, last, given = sscanf(range, "%d-%d", &first, &last);

		for (int cpu = first; given > 0 && cpu <= (given == 2 ? last : first); cpu++) {
			int real = fold(cpu);

			if (!CPU_ISSET(real, &seen))
				end += sprintf(end, end == folded ? "%d" : ",%d", real);
			CPU_SET(real, &seen);
		}
	}
	return folded;
}

ssize_t write(int descriptor, const void *data, size_t size)
{
	__typeof__(&write) real_write = REAL(write);
	const char *text = data;
	char *list, *folded;
	ssize_t written;

	if (!real_count || !size || *text < '0' || *text > '9' || !is_cpuset(descriptor))
		return real_write(descriptor, data, size);
	folded = (list = strndup(text, size)) ? fold_list(list) : NULL;
	written = folded ? real_write(descriptor, folded, strlen(folded)) : -1;
	free(list);
	free(folded);
	return written < 0 ? written : (ssize_t) size;
}
