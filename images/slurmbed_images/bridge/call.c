/* Python is a library of its own, so that a process which never calls pays nothing. */
#include <pthread.h>
#include <stdarg.h>

#include "bridge.h"

#define INTERPRETER "/usr/lib/slurmbed/libslurmbed-python.so"

static int (*call)(const char *, const char *, const char *, va_list);
static char problem[512];
static __thread int depth;

static void start(void)
{
	/* Global, because Python's extension modules do not link to libpython. */
	void *library = dlopen(INTERPRETER, RTLD_LAZY | RTLD_GLOBAL);
	const char *(*begin)(void) = library ? dlsym(library, "sb_python_start") : NULL;
	const char *failure = begin ? begin() : dlerror();

	if (failure)
		snprintf(problem, sizeof(problem), "%s", failure);
	else
		call = dlsym(library, "sb_python_call");
}

int sb_call(const char *module, const char *function, const char *format, ...)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	va_list arguments;
	int result;

	pthread_once(&once, start);
	if (!call) {
		slurm_error("slurmbed: cannot start Python: %s", problem);
		return SLURM_ERROR;
	}
	va_start(arguments, format);
	depth++;
	result = call(module, function, format, arguments);
	depth--;
	va_end(arguments);
	return result;
}

bool sb_calling(void)
{
	return depth > 0;
}
