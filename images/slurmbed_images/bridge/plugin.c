/*
 * libslurmbed.so, which plugstack.conf names. Slurm finds the callbacks through it, in the core.
 * In the core, these names would take the place of every other plugin's own.
 */
#include <slurm/slurm.h>
#include <slurm/spank.h>

SPANK_PLUGIN(slurmbed, 1)
