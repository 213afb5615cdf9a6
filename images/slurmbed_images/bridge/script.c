/* Reads runtime.lua from the envelope, whose format is in envelope.py. */
#include <fcntl.h>
#include <sys/stat.h>

#include "script.h"

#define START "# slurmbed-envelope 1 "
#define ENTRY "\n# file runtime.lua "
#define END "\n# end\n"
#define BOM "\xef\xbb\xbf"
#define BYTECODE '\033'

sb_text_t sb_read(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	sb_text_t text = { 0 };
	struct stat status;

	if (fd < 0)
		return text;
	if (!fstat(fd, &status) && (text.data = calloc(status.st_size + 1, 1))) {
		text.size = status.st_size;
		if (read(fd, text.data, text.size) != status.st_size) {
			free(text.data);
			text.data = NULL;
		}
	}
	close(fd);
	return text;
}

/* Decodes the rest of a line of base64 to `out`, which may lie before it. -1 if it is damaged. */
static ssize_t decode(const char *line, char *out)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	size_t length = strspn(line, digits), padding = strspn(line + length, "="), size = 0;
	unsigned bits = 0, count = 0;

	if (line[length + padding] != '\n' || padding > 2 || (length + padding) % 4)
		return -1;
	for (size_t i = 0; i < length; i++) {
		bits = bits << 6 | (strchr(digits, line[i]) - digits);
		if ((count += 6) >= 8)
			out[size++] = bits >> (count -= 8);
	}
	return size;
}

/* Drops what luaL_loadfile skips, as host.chunk does. The text has a NUL after it. */
static void skip_start(sb_text_t *text, bool skips_bom)
{
	char *start = text->data, *end = start + text->size;

	if (skips_bom && !strncmp(start, BOM, strlen(BOM)))
		start += strlen(BOM);
	if (*start == '#') {
		start = memchr(start, '\n', end - start) ?: end;
		start += start < end && start[1] == BYTECODE;
	}
	text->size = end - start;
	memmove(text->data, start, text->size);
}

/* Turns the envelope's text, in place, into the script's. */
static bool unpack(sb_script_t *script, bool skips_bom)
{
	char *text = script->chunk.data, *entry = text ? strstr(text, ENTRY) : NULL;
	size_t length;
	ssize_t size;

	if (!entry || strncmp(text, START, strlen(START)) ||
	    strcmp(text + script->chunk.size - strlen(END), END))
		return false;
	entry += strlen(ENTRY);
	length = strspn(entry, "0123456789abcdef");
	if (length != sizeof(script->digest) - 1 || entry[length] != ' ')
		return false;
	memcpy(script->digest, entry, length);
	if ((size = decode(entry + length + 1, text)) < 0)
		return false;
	text[script->chunk.size = size] = '\0';
	skip_start(&script->chunk, skips_bom);
	return true;
}

sb_script_t *sb_script(bool skips_bom)
{
	static sb_script_t script;
	static struct stat last;
	static char *path;
	static bool whole;
	struct stat now;

	if (!path)
		path = get_extra_conf_path("slurmbed.envelope");
	if (stat(path, &now))
		return NULL;
	if (!whole || now.st_ino != last.st_ino || now.st_size != last.st_size ||
	    memcmp(&now.st_ctim, &last.st_ctim, sizeof(now.st_ctim))) {
		free(script.chunk.data);
		script.chunk = sb_read(path);
		whole = unpack(&script, skips_bom);
		last = now;
	}
	return whole ? &script : NULL;
}
