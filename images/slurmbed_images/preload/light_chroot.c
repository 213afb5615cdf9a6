/*
 * `chroot FOLDER` as a builtin that bash can load, so that a shell itself moves into a light node's
 * root. A new shell for each node would not share its memory with the carrier's.
 * This goes in the library of light.c.
 */
#include <stdio.h>
#include <unistd.h>

/* These two are laid out as bash has them. */
struct words {
	struct words *next;
	struct {
		char *text;
	} *word;
};

struct builtin {
	const char *name;
	int (*function)(struct words *);
	int enabled;
	const char *const *help;
	const char *usage;
	void *library;
};

static int change_root(struct words *arguments)
{
	if (arguments && !chroot(arguments->word->text) && !chdir("/"))
		return 0;
	perror("cannot enter the node's root");
	return 1;
}

static const char *const help[] = { "Make FOLDER this shell's root.", NULL };
struct builtin chroot_struct = { "chroot", change_root, 1, help, "chroot FOLDER", NULL };
