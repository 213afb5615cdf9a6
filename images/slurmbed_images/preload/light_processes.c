/*
 * What keeps a light node's programs from its neighbours' processes and System V objects.
 * This goes in the library of light.c.
 */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "light.h"
#include "real.h"

#define LIMIT "Max file locks"
/* A carrier's nodes have their addresses from one block of this size. */
#define BLOCK 64

/* Return a process's light_address(). Without SYS_RESOURCE, only /proc tells another user's. */
static uint32_t address_of(pid_t pid)
{
	char text[1536], *line;
	int earlier = errno, file;
	long size = -1;

	snprintf(text, sizeof(text), "/proc/%d/limits", pid);
	if ((file = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC)) >= 0) {
		size = syscall(SYS_read, file, text, sizeof(text) - 1);
		syscall(SYS_close, file);
	}
	text[size < 0 ? 0 : size] = '\0';
	line = strstr(text, LIMIT);
	errno = earlier;
	return line ? atol(line + strlen(LIMIT)) : 0;
}

/* The carrier's own processes, such as munged, are nobody's neighbours. */
static bool is_neighbour(pid_t pid)
{
	uint32_t own = light_address(), other = own ? address_of(pid) : 0;

	return other && other != own && other / BLOCK == own / BLOCK;
}

static bool is_hidden(DIR *folder, const char *name, unsigned char type)
{
	struct statfs system;

	return type == DT_DIR && isdigit((unsigned char) name[0]) && !fstatfs(dirfd(folder), &system) &&
	       system.f_type == PROC_SUPER_MAGIC && !faccessat(dirfd(folder), "self", F_OK, 0) &&
	       is_neighbour(atoi(name));
}

/* ps, pkill, killall and proctrack/linuxproc all find processes by listing /proc. */
#define WITHOUT_NEIGHBOURS(function, entry_type)                                                   \
	struct entry_type *function(DIR *folder)                                                   \
	{                                                                                          \
		struct entry_type *entry;                                                          \
		int earlier = errno;                                                               \
                                                                                                   \
		do                                                                                 \
			errno = earlier;                                                           \
		while ((entry = REAL(function)(folder)) &&                                         \
		       is_hidden(folder, entry->d_name, entry->d_type));                           \
		if (entry)                                                                         \
			errno = earlier;                                                           \
		return entry;                                                                      \
	}

WITHOUT_NEIGHBOURS(readdir, dirent)
WITHOUT_NEIGHBOURS(readdir64, dirent64)

/* Signal all of this node's processes but the caller. */
static int kill_all(int number)
{
	DIR *processes = opendir("/proc");
	struct dirent *entry;
	bool found = false;
	pid_t pid;

	if (!processes)
		return -1;
	while ((entry = readdir(processes))) {
		if ((pid = atoi(entry->d_name)) <= 0 || pid == getpid() || address_of(pid) != light_address())
			continue;
		found = true;
		syscall(SYS_kill, pid, number);
	}
	closedir(processes);
	if (!found)
		errno = ESRCH;
	return found ? 0 : -1;
}

int kill(pid_t pid, int number)
{
	if (pid == -1 && light_address())
		return kill_all(number);
	if (pid > 0 && is_neighbour(pid)) {
		errno = ESRCH;
		return -1;
	}
	return syscall(SYS_kill, pid, number);
}

/* Return the key that stands for this one on this node. The factor keeps near keys far apart. */
static key_t own_key(key_t key)
{
	key_t own = key ^ (key_t) (light_address() * 2654435761u);

	return key == IPC_PRIVATE || own == IPC_PRIVATE ? key : own;
}

int shmget(key_t key, size_t size, int flags)
{
	return syscall(SYS_shmget, own_key(key), size, flags);
}

int semget(key_t key, int count, int flags)
{
	return syscall(SYS_semget, own_key(key), count, flags);
}

int msgget(key_t key, int flags)
{
	return syscall(SYS_msgget, own_key(key), flags);
}
