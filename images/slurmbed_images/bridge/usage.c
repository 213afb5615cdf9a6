/* --runtime and the runtimes' options in --help and --usage. */
#include "bridge.h"

static FILE *real_stdout;
static char *printed;
static size_t printed_size;

/* Programs look for the usage's operands on its last line, so the options go before that. */
static void finish_usage(void)
{
	char *last;

	fclose(stdout);
	stdout = real_stdout;
	last = printed_size ? memrchr(printed, '\n', printed_size - 1) : NULL;
	if (last && !strncmp(printed, "Usage: ", strlen("Usage: "))) {
		int indent = strspn(++last, " ");

		fwrite(printed, 1, last - printed, stdout);
		if (!SB_SLURM_HAS_RUNTIMES)
			printf("%*s[--runtime=name]\n", indent, "");
		fflush(stdout);
		if (sb_client_awake())
			sb_call(SB_OPTIONS, "print_usage", "(i)", indent);
		fputs(last, stdout);
	} else {
		fputs(printed, stdout);
	}
	fflush(stdout);
}

/* Slurm prints its usage and exits, with no call in between. srun meets --usage twice. */
void sb_catch_usage(void)
{
	FILE *memory;

	if (real_stdout || !(memory = open_memstream(&printed, &printed_size)))
		return;
	real_stdout = stdout;
	stdout = memory;
	atexit(finish_usage);
}

void spank_print_options(FILE *out, int left_pad, int width)
{
	REAL(spank_print_options)(out, left_pad, width);
	if (!SB_SLURM_HAS_RUNTIMES)
		fprintf(out, "\nRuntime options:\n%*s%-*s%s\n", left_pad, "", width - left_pad,
			"--runtime=name", "runtime plugin to use, or \"list\"");
	fflush(out);
	if (sb_client_awake())
		sb_call(SB_OPTIONS, "print_help", "(ii)", left_pad, width);
}
