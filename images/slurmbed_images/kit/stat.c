/* Before 2.33, glibc compiled these into each program, and had no symbols for them. */
#include <fcntl.h>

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
