/*
 * For a slurmctld that takes a rehearsal's requests. When a job is moved and no association is
 * needed or found, slurmctld answers with errno, which nothing on that path has set. So it holds
 * what an earlier read happened to leave, and the move fails by chance. This clears it.
 */
#include <errno.h>
#include <stdbool.h>

#include "real.h"

int assoc_mgr_fill_in_assoc(void *database, void *wanted, int enforce, void **found, bool locked)
{
	int status = REAL(assoc_mgr_fill_in_assoc)(database, wanted, enforce, found, locked);

	if (!status)
		errno = 0;
	return status;
}
