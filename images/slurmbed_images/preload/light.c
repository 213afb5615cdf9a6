/*
 * Every program in a carrier loads this. It gives each light node its own name and its own ports,
 * as namespaces would if a container without SYS_ADMIN could make them.
 * It calls the kernel itself, as it loads beside two C libraries: the base's and the kit's.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "light.h"

#define OPEN_MPI_FIRST_PORT 1024

int uname(struct utsname *system)
{
	uint32_t own = light_address();
	int result = syscall(SYS_uname, system), file;
	char path[48];

	if (result || !own)
		return result;
	snprintf(path, sizeof(path), "/etc/slurmbed/names/%u", own);
	if ((file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)) >= 0) {
		memset(system->nodename, 0, sizeof(system->nodename));
		syscall(SYS_read, file, system->nodename, sizeof(system->nodename) - 1);
		syscall(SYS_close, file);
	}
	return 0;
}

int gethostname(char *name, size_t size)
{
	struct utsname system;
	size_t needed;

	if (uname(&system))
		return -1;
	needed = strlen(system.nodename) + 1;
	memcpy(name, system.nodename, needed < size ? needed : size);
	if (needed <= size)
		return 0;
	errno = ENAMETOOLONG;
	return -1;
}

int __gethostname_chk(char *name, size_t size, size_t room)
{
	return gethostname(name, size < room ? size : room);
}

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un file;
	struct sockaddr_storage largest;
};

/*
 * Return the node's own for an address that each host has once: localhost, a port on every
 * interface, or the socket of auth/slurm. A port that the kernel chooses is free on all nodes.
 */
static const struct sockaddr *localize(const struct sockaddr *given, socklen_t *size, union address *copy)
{
	uint32_t own = htonl(light_address());
	struct utsname system;

	if (!own || !given || *size > sizeof(*copy))
		return given;
	memcpy(memset(copy, 0, sizeof(*copy)), given, *size);
	if (given->sa_family == AF_INET) {
		uint32_t host = ntohl(copy->v4.sin_addr.s_addr);

		if (host != INADDR_LOOPBACK && (host != INADDR_ANY || !copy->v4.sin_port))
			return given;
		copy->v4.sin_addr.s_addr = own;
	} else if (given->sa_family == AF_INET6) {
		if (!IN6_IS_ADDR_UNSPECIFIED(&copy->v6.sin6_addr) || !copy->v6.sin6_port)
			return given;
		copy->v6.sin6_addr.s6_addr32[2] = htonl(0xffff);
		copy->v6.sin6_addr.s6_addr32[3] = own;
	} else if (given->sa_family == AF_UNIX && !strcmp(copy->file.sun_path, "/run/slurm/sack.socket")) {
		uname(&system);
		snprintf(copy->file.sun_path, sizeof(copy->file.sun_path), "/var/spool/slurmd/%s/sack.socket",
			 system.nodename);
		*size = sizeof(copy->file);
	} else {
		return given;
	}
	return &copy->any;
}

int bind(int socket, __CONST_SOCKADDR_ARG given, socklen_t size)
{
	union address copy;
	const struct sockaddr *address = localize(given.__sockaddr__, &size, &copy);
	int no = 0;

	/*
	 * Open MPI takes the first free port from here on, asks which it got, and tells its peers that
	 * with the interface's address, which is the carrier's. So it needs one that no neighbour has.
	 */
	if (address == &copy.any && address->sa_family == AF_INET &&
	    ((const struct sockaddr_in *) given.__sockaddr__)->sin_addr.s_addr == htonl(INADDR_ANY) &&
	    copy.v4.sin_port == htons(OPEN_MPI_FIRST_PORT))
		copy.v4 = (struct sockaddr_in) { .sin_family = AF_INET };
	if (address == &copy.any && address->sa_family == AF_UNIX)
		unlink(copy.file.sun_path);
	if (address == &copy.any && address->sa_family == AF_INET6)
		setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
	return syscall(SYS_bind, socket, address, size);
}

/* A connection comes from the node's address, which is how a firewall and Slurm tell whose it is. */
int connect(int socket, __CONST_SOCKADDR_ARG given, socklen_t size)
{
	union address copy;
	const struct sockaddr *address = localize(given.__sockaddr__, &size, &copy);
	struct sockaddr_in source = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(light_address()) };
	int yes = 1, earlier = errno;

	if (source.sin_addr.s_addr && address && address->sa_family == AF_INET &&
	    ntohl(((const struct sockaddr_in *) address)->sin_addr.s_addr) >> 24 != IN_LOOPBACKNET) {
		setsockopt(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &yes, sizeof(yes));
		/* This fails for a socket that its program has bound. */
		syscall(SYS_bind, socket, &source, sizeof(source));
		errno = earlier;
	}
	return syscall(SYS_connect, socket, address, size);
}
