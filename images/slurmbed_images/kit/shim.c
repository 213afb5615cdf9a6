/* What Debian's libraries need in order to work with an old glibc. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>

/*
 * Before 2.34, sem_open calls back into a libfaketime that is still starting, and both hang.
 * Refused, libfaketime shares nothing between processes, which an offset does not need.
 */
sem_t *slurmbed_no_semaphore(void)
{
	errno = ENOSYS;
	return SEM_FAILED;
}

/* Before 2.33, glibc compiled these three into each program, and had no symbols for them. */
struct stat;
int fstatat(int, const char *, struct stat *, int);

int stat(const char *path, struct stat *found)
{
	return fstatat(AT_FDCWD, path, found, 0);
}

int lstat(const char *path, struct stat *found)
{
	return fstatat(AT_FDCWD, path, found, AT_SYMLINK_NOFOLLOW);
}

int fstat(int descriptor, struct stat *found)
{
	return fstatat(descriptor, "", found, AT_EMPTY_PATH);
}
