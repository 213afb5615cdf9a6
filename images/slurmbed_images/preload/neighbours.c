/*
 * What lets the slurmd of light nodes live side by side, also if Slurm was not built for that.
 * This goes in the library of slurmd.c.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
#include <unistd.h>

#include "light.h"

#define FETCHED "/run/slurm/conf"
#define MUNGE_REPLAYED 17

/* One credential goes to all nodes of a message tree, and their shared munged has seen it before. */
int munge_decode(const char *credential, void *context, void **data, int *size, uid_t *uid, gid_t *gid)
{
	static __typeof__(&munge_decode) real;
	int result;

	/* A plugin loads libmunge, so RTLD_NEXT does not reach it. */
	if (!real)
		real = dlsym(dlopen("libmunge.so.2", RTLD_LAZY), "munge_decode");
	result = real(credential, context, data, size, uid, gid);
	return result == MUNGE_REPLAYED && light_address() ? 0 : result;
}

/* Each slurmd removes the link to the fetched files and makes it anew. Here it is never missing. */
int unlink(const char *path)
{
	return !strcmp(path, FETCHED) && light_address() ? 0 : unlinkat(AT_FDCWD, path, 0);
}

int symlink(const char *target, const char *path)
{
	char aside[48];

	if (strcmp(path, FETCHED) || !light_address())
		return symlinkat(target, AT_FDCWD, path);
	snprintf(aside, sizeof(aside), FETCHED ".%d", getpid());
	return symlinkat(target, AT_FDCWD, aside) ? -1 : rename(aside, path);
}
