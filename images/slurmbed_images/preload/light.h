/*
 * Which light node a process belongs to. The node's IPv4 address, as a number, is the process's
 * limit on file locks: Linux ignores that limit, Slurm does not pass it on, and every child has it.
 */
#include <stdint.h>
#include <sys/resource.h>

/* 0 for a process of no light node. */
static inline uint32_t light_address(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_LOCKS, &limit) || limit.rlim_cur > UINT32_MAX ? 0 : limit.rlim_cur;
}
