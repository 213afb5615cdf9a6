/*
 * --runtime and the runtimes' own options. They cannot be SPANK options, which steps inherit and
 * all het components share, so they are taken out of getopt_long before Slurm sees them.
 */
#include <getopt.h>

#include "bridge.h"

/* Far above the values of Slurm's and SPANK's options. */
#define OURS 0x7000000
#define ROOM 32
/* Slurm's exit status for a bad option. */
#define BAD_OPTION 255
/* What Python answers to --runtime=list. */
#define LISTED 1
/* What Python answers to an option that Slurm is not to see. */
#define TAKEN 1

int sb_components;

static bool awake;
static pid_t woken_in;
static const struct option *slurm_table;
static struct option *table;
static int table_size;

static void finish(void)
{
	if (woken_in == getpid() && !sb_calling())
		sb_call(SB_OPTIONS, "finish", "()");
}

static void wake(void)
{
	int result;

	if (awake)
		return;
	awake = true;
	if ((result = sb_call(SB_OPTIONS, "start", "()")))
		exit(result == LISTED ? 0 : 1);
	woken_in = getpid();
	atexit(finish);
}

static bool environment_has(const char *suffix)
{
	char prefix[32];
	size_t length = snprintf(prefix, sizeof(prefix), "%s_%s", sb_program(), suffix);

	for (char **entry = environ; entry && *entry; entry++)
		if (!strncasecmp(*entry, prefix, length))
			return true;
	return false;
}

bool sb_client_awake(void)
{
	static bool decided;

	/* The step manager in slurmstepd makes some of the clients' calls. */
	if (sb_program_is("slurmstepd"))
		return false;
	if (!decided) {
		sb_envelope_t envelope = sb_envelope();

		decided = true;
		if (sb_needs_python(envelope.default_runtime) || environment_has("RUNTIME") ||
		    (strcmp(envelope.default_runtime, "runtime/oci") && environment_has("CONTAINER")))
			wake();
	}
	/* slurmrestd outlives a publish, and any request may name a runtime. */
	return awake || (sb_program_is("slurmrestd") && sb_envelope().has_files);
}

/* slurmrestd refuses to start if the default runtime does not load. */
void slurm_init(const char *conf)
{
	REAL(slurm_init)(conf);
	if (sb_program_is("slurmrestd"))
		sb_client_awake();
}

#if !SB_SINCE(23, 2)
/* That slurmrestd calls this in the place of slurm_init. */
int slurm_conf_init(const char *conf)
{
	int result = REAL(slurm_conf_init)(conf);

	if (!result && sb_program_is("slurmrestd"))
		sb_client_awake();
	return result;
}
#endif

struct option *slurm_option_table_create(void *opt, char **short_options)
{
	struct option *options = REAL(slurm_option_table_create)(opt, short_options);

	slurm_table = options;
	return options;
}

void slurm_option_table_destroy(struct option *options)
{
	slurm_table = NULL;
	REAL(slurm_option_table_destroy)(options);
}

void slurm_reset_all_options(void *opt, bool first_pass)
{
	if (sb_client_awake() && sb_call(SB_OPTIONS, "reset", "()"))
		exit(1);
	REAL(slurm_reset_all_options)(opt, first_pass);
}

/* Every command but scrun calls this when it has parsed one component. */
int cli_filter_g_pre_submit(void *opt, int het_offset)
{
	int position = sb_components++;

	if (sb_client_awake() && sb_call(SB_OPTIONS, "commit", "(Kii)", SB_ADDRESS(opt), position,
					 het_offset)) {
		/* scrontab offers to edit the entry again. */
		if (sb_program_is("scrontab"))
			return SLURM_ERROR;
		exit(BAD_OPTION);
	}
	return REAL(cli_filter_g_pre_submit)(opt, het_offset);
}

static void append(const char *name, int has_arg)
{
	/* With equal values, getopt_long would not find an abbreviation ambiguous. */
	table[table_size] = (struct option){ name, has_arg, NULL, OURS + table_size };
	table_size++;
}

bool sb_add_option(const char *name)
{
	for (int i = 0; i < table_size; i++)
		if (!strcmp(table[i].name, name))
			return false;
	append(strdup(name), optional_argument);
	return true;
}

static bool is(int index, const char *name)
{
	return index >= 0 && !strcmp(table[index].name, name);
}

/* The early pass: loads the runtimes that are named, so that their options are known. */
static void begin_pass(int argc, char *const argv[], const char *short_options)
{
	int complains = opterr, index, value;
	bool unknown = false;

	for (table_size = 0; slurm_table[table_size].name; table_size++)
		;
	free(table);
	table = calloc(table_size + ROOM, sizeof(*table));
	memcpy(table, slurm_table, table_size * sizeof(*table));
	if (!SB_SLURM_HAS_RUNTIMES)
		append("runtime", required_argument);

	sb_client_awake();
	opterr = 0;
	while (index = -1,
	       (value = REAL(getopt_long)(argc, argv, short_options, table, &index)) != -1) {
		if (is(index, "runtime")) {
			wake();
			value = sb_call(SB_OPTIONS, "preload", "(y)", optarg);
			if (value)
				exit(value == LISTED ? 0 : BAD_OPTION);
		} else if (is(index, "container")) {
			wake();
		}
		unknown |= value == '?';
	}
	/* sbatch has yet to read the script, which may name the runtime of an unknown option. */
	if (unknown && optind < argc && sb_program_is("sbatch") && sb_envelope().has_plugins) {
		wake();
		sb_call(SB_OPTIONS, "preload_from_script", "(y)", argv[optind]);
	}
	optind = 0;
	opterr = complains;
	if (awake && sb_call(SB_OPTIONS, "add_options", "()"))
		exit(1);
}

int getopt_long(int argc, char *const argv[], const char *short_options,
		const struct option *options, int *found)
{
	int index, value, answer;

	if (!options || options != slurm_table)
		return REAL(getopt_long)(argc, argv, short_options, options, found);
	if (optind == 0)
		begin_pass(argc, argv, short_options);
	do {
		index = -1;
		value = REAL(getopt_long)(argc, argv, short_options, table, &index);
		answer = 0;
		if (awake && index >= 0 && value != '?')
			answer = sb_call(SB_OPTIONS, "option", "(yyii)", table[index].name, optarg,
					 value >= OURS, optarg == argv[optind - 1]);
		if (answer < 0)
			exit(1);
	} while (answer == TAKEN);

	if (awake && value == -1 &&
	    sb_call(SB_OPTIONS, "end_pass", "(y)", optind < argc ? argv[optind] : NULL))
		exit(1);
	if (is(index, "usage") && !sb_program_is("scrontab"))
		sb_catch_usage();
	if (found && index >= 0)
		*found = index;
	return value;
}
