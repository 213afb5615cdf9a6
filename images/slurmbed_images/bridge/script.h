/* runtime.lua, as the envelope has it now. */
#include "bridge.h"

#pragma GCC visibility push(hidden)

typedef struct {
	char digest[65];
	/* What Lua is to compile. Its bytecode may take its place. */
	sb_text_t chunk;
} sb_script_t;

/* NULL if the envelope is missing or damaged, or has no script: envelope.py tells which. */
sb_script_t *sb_script(bool skips_bom);

/* A whole file, with a NUL after it. The caller frees the data, which is NULL on failure. */
sb_text_t sb_read(const char *path);

#pragma GCC visibility pop
