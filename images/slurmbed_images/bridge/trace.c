/* The trace's records that slurmstepd writes without Python. trace.py has the same format. */
#include <stdarg.h>
#include <sys/utsname.h>

#include "bridge.h"

#define TRACE "/var/lib/slurmbed/trace.jsonl"
#define MILLION 1000000

static const char *host(void)
{
	static struct utsname system;

	if (!*system.nodename)
		uname(&system);
	return system.nodename;
}

void sb_trace(const char *kind, const char *format, ...)
{
	/* In whole microseconds, as "%f" would follow the locale that a script sets. */
	long long now = sb_now() * MILLION;
	char *fields, *line;
	va_list arguments;
	int size;

	va_start(arguments, format);
	size = vasprintf(&fields, format, arguments);
	va_end(arguments);
	if (size < 0)
		return;
	size = asprintf(&line,
			"{\"v\":1,\"time\":%lld.%06lld,\"kind\":\"%s\",\"host\":\"%s\","
			"\"program\":\"%s\",\"uid\":%u,\"pid\":%d,%s}\n",
			now / MILLION, now % MILLION, kind, host(), sb_program(), getuid(), getpid(), fields);
	free(fields);
	if (size < 0)
		return;
	sb_append(TRACE, line, size);
	free(line);
}

void sb_new_call(char call[SB_NAME_SIZE])
{
	static int count;

	snprintf(call, SB_NAME_SIZE, "%s-%d-%llx-%d", host(), getpid(),
		 (long long) (sb_now() * MILLION), ++count);
}

char *sb_escape(const char *text)
{
	char *escaped = malloc(strlen(text) * strlen("\\u0000") + 1), *end = escaped;

	if (!escaped)
		return NULL;
	for (; *text; text++) {
		if (*text < ' ' || *text == '"' || *text == '\\')
			end += sprintf(end, "\\u%04x", *text);
		else
			*end++ = *text;
	}
	*end = '\0';
	return escaped;
}
