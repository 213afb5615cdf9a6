/* What both C and Python call. cffi reads this too, so it holds nothing for the preprocessor. */

/* The Slurm program that this process runs, such as "srun", or "" for any other. */
const char *sb_program(void);

/* The real time, even under libfaketime. */
double sb_now(void);

/* Appends to an existing file with one write(). */
void sb_append(const char *path, const char *data, size_t size);

/* How many components the command has parsed. */
extern int sb_components;

/* Adds an option to the table being parsed. False if Slurm or SPANK has that name. */
bool sb_add_option(const char *name);

/* Where Slurm's own interface keeps a runtime's name, or NULL if Slurm has none. */
char **sb_job_runtime(job_desc_msg_t *job);
char **sb_launch_runtime(slurm_step_launch_params_t *parameters);

/* Replaces the shell command of salloc's interactive step. */
extern char *sb_interactive_command;

/* What slurmstepd is about to exec. The run hook may replace any part. */
typedef struct {
	char *path;
	char **argv;
	char **env;
} sb_exec_t;

/* The id of the het job that a job belongs to, or 0. Asks the controller. */
uint32_t sb_het_job_id(uint32_t job_id);

/* Exported by libslurmfull, but in no installed header. */
extern slurm_conf_t slurm_conf;
char *get_extra_conf_path(const char *name);
int slurm_option_set(void *opt, const char *name, const char *value, bool early);
bool slurm_option_reset(void *opt, const char *name);
char *slurm_xstrdup(const char *text);
size_t slurm_xsize(void *pointer);
void slurm_env_array_free(char **env);
