/*
 * A replay's nodes, once their slurmd have registered and ended. This acknowledges what slurmctld
 * sends them, and gives slurmctld's own handlers the messages that a node would send back.
 *
 * Slurm installs no header for these messages. The fields that move between releases are found.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

#define NO_VAL 0xfffffffe
#define NO_VAL16 0xfffe
#define ESLURMD_KILL_JOB_ALREADY_COMPLETE 4002
/* From this version of the API on, which is that of 25.11, a node names a job by a step's id. */
#define STEP_IDS (44 << 16)
/* No slurm_msg_t or kill_job_msg_t has more bytes. */
#define ROOM 1024

enum {
	REQUEST_NODE_REGISTRATION_STATUS = 1001,
	REQUEST_BATCH_JOB_LAUNCH = 4005,
	REQUEST_COMPLETE_BATCH_SCRIPT = 5018,
	REQUEST_KILL_TIMELIMIT = 6009,
	REQUEST_TERMINATE_JOB = 6011,
	MESSAGE_EPILOG_COMPLETE = 6012,
	REQUEST_KILL_PREEMPTED = 6016,
	RESPONSE_SLURM_RC = 8001,
};

union message {
	uint16_t shorts[ROOM / sizeof(uint16_t)];
	uintptr_t words[ROOM / sizeof(uintptr_t)];
};

struct step {
	uint64_t sluid;
	uint32_t job, component, step;
};

struct answer {
	uint16_t type;
	uint32_t error;
	char *node;
	uint32_t *status;
};

struct locks {
	enum { NO_LOCK, READ_LOCK, WRITE_LOCK } conf, job, node, others[5];
};

/* Weak, so that a Slurm without its shared library gets as far as the error below. */
#define SLURM extern __attribute__((weak))
SLURM uintptr_t slurmctld_rpcs[];
SLURM void *avail_node_bitmap;
SLURM long slurm_api_version(void);
SLURM void slurm_msg_t_init(union message *);
SLURM void *slurm_xcalloc(size_t count, size_t size, bool clear, bool may_fail, const char *, int, const char *);
SLURM char *slurm_xstrdup(const char *);
SLURM void slurm_xfree(void *address_of_pointer);
SLURM char *vxstrfmt(const char *format, va_list);
SLURM void *slurm_list_create(void (*destroy)(void *));
SLURM void slurm_list_append(void *list, void *item);
SLURM void destroy_data_info(void *);
SLURM void *slurm_hostlist_iterator_create(void *hosts);
SLURM char *slurm_hostlist_next(void *iterator);
SLURM void slurm_hostlist_iterator_destroy(void *iterator);
SLURM int32_t slurm_bit_set_count(void *bitmap);
SLURM void lock_slurmctld(struct locks), unlock_slurmctld(struct locks);
SLURM void node_did_resp(char *node), queue_job_scheduler(void);

#define ALLOCATE(type) slurm_xcalloc(1, sizeof(type), true, false, __FILE__, __LINE__, __func__)

/* Where a slurm_msg_t has its type, among its shorts, and its body, among its words. */
static size_t type_at;
static _Atomic size_t body_at;
static __thread bool is_node;
/* With NODES_WITHOUT_EPILOG, the job whose script ended last. */
static _Atomic uint32_t complete;

/* Return slurmctld's handler of a type of message. Each row of its table starts with these two. */
static void (*handler(uint16_t type))(union message *)
{
	uintptr_t *word = slurmctld_rpcs;

	while (memcmp(word, &(union message) { .shorts = { type } }, sizeof(*word)))
		word++;
	return (void (*)(union message *)) word[1];
}

/* A message of zeros is root's, and came by no connection. */
static void deliver(uint16_t type, void *body)
{
	union message message = { 0 };

	message.shorts[type_at] = type;
	message.words[body_at] = (uintptr_t) body;
	is_node = true;
	handler(type)(&message);
	is_node = false;
}

int slurm_send_rc_msg(void *message, int status)
{
	return is_node ? 0 : REAL(slurm_send_rc_msg)(message, status);
}

void end_script(uint32_t job, uint32_t status)
{
	struct { void *usage; uint32_t job, status, error; char *node; uint32_t user; } old = {
		.job = job, .status = status
	};
	struct { void *usage; uint32_t status, error; struct step id; char *node; uint32_t user; } new = {
		.id = { 0, job, NO_VAL, NO_VAL }, .status = status
	};

	if (getenv("NODES_WITHOUT_EPILOG"))
		complete = job;
	deliver(REQUEST_COMPLETE_BATCH_SCRIPT, slurm_api_version() < STEP_IDS ? (void *) &old : &new);
}

static void end_epilog(uint32_t job, char *node)
{
	struct { uint32_t job, status; char *node; } old = { job, 0, node };
	struct { struct step id; uint32_t status; char *node; } new = { { 0, job, NO_VAL, NO_VAL }, 0, node };

	deliver(MESSAGE_EPILOG_COMPLETE, slurm_api_version() < STEP_IDS ? (void *) &old : &new);
}

/* Do what a registration does for a node that is known already, such as one that is resumed. */
static void register_again(char *node)
{
	struct locks locks = { .conf = READ_LOCK, .node = WRITE_LOCK };
	int32_t available;

	lock_slurmctld(locks);
	available = slurm_bit_set_count(avail_node_bitmap);
	node_did_resp(node);
	if (slurm_bit_set_count(avail_node_bitmap) > available)
		queue_job_scheduler();
	unlock_slurmctld(locks);
}

/* Return the body of a message that has one. Only flags and nulls come between it and the type. */
static void *body_of(const union message *message)
{
	size_t at = type_at * sizeof(uint16_t) / sizeof(uintptr_t);

	while (message->words[--at] <= UINT16_MAX)
		;
	return (void *) message->words[body_at = at];
}

/* Return the job that an order to kill is for. Its id is followed by no component and no step. */
static uint32_t job_to_kill(const uint32_t *order)
{
	while (order[1] != NO_VAL || order[2] != NO_VAL)
		order++;
	return order[0];
}

/* slurmctld sends by this each message that nodes answer. It returns their answers. */
void *start_msg_tree(void *hosts, const union message *message, int)
{
	uint16_t type = message->shorts[type_at];
	bool kills = type == REQUEST_TERMINATE_JOB || type == REQUEST_KILL_TIMELIMIT || type == REQUEST_KILL_PREEMPTED;
	void *body = kills || type == REQUEST_BATCH_JOB_LAUNCH ? body_of(message) : NULL;
	void *answers = slurm_list_create(destroy_data_info), *nodes = slurm_hostlist_iterator_create(hosts);

	for (char *node; (node = slurm_hostlist_next(nodes)); free(node)) {
		struct answer *answer = ALLOCATE(struct answer);

		*answer = (struct answer) { RESPONSE_SLURM_RC, 0, slurm_xstrdup(node), ALLOCATE(uint32_t) };
		slurm_list_append(answers, answer);
		/* slurmd says so if it has nothing to kill or run. That does not wake the scheduler. */
		if (kills && job_to_kill(body) == complete)
			*answer->status = ESLURMD_KILL_JOB_ALREADY_COMPLETE;
		else if (kills)
			end_epilog(job_to_kill(body), node);
		else if (type == REQUEST_NODE_REGISTRATION_STATUS)
			register_again(node);
	}
	slurm_hostlist_iterator_destroy(nodes);
	return answers;
}

int slurm_send_only_node_msg(void *)
{
	return 0;
}

static char *as_logged(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = vxstrfmt(format, arguments);
	va_end(arguments);
	return text;
}

/* slurmctld starts a job's batch step as it launches the job. A replay has no other step. */
int jobacct_storage_g_step_start(void *database, void *step)
{
	char *name = as_logged("%pS", step);

	dprintf(STDIN_FILENO, "%s\n", name);
	slurm_xfree(&name);
	launched = true;
	return REAL(jobacct_storage_g_step_start)(database, step);
}

__attribute__((constructor)) static void find_fields(void)
{
	union message empty = { 0 };

	if (!slurmctld_rpcs || !REAL(start_msg_tree) || !REAL(jobacct_storage_g_step_start)) {
		fputs("fatal: a replay needs a Slurm that was built with its shared library\n", stderr);
		_exit(1);
	}
	/* The type is the first field that is set to no value, and the protocol's version is next. */
	slurm_msg_t_init(&empty);
	while (empty.shorts[type_at] != NO_VAL16 || empty.shorts[type_at + 1] != NO_VAL16)
		type_at++;
}
