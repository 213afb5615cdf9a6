"""The labels by which a cluster's containers, volumes and networks are known."""

ID, NAME, OWNER, KEPT, HOST, ROLE, SLURM = (
    f"slurmbed.{key}" for key in ("id", "name", "owner", "kept", "host", "role", "slurm")
)
# How many light nodes a carrier has.
CARRIES = "slurmbed.carries"
# Over several engines: all their addresses, and on a volume the number of the one that has it.
ENGINES, PART = "slurmbed.engines", "slurmbed.part"
# On an empty volume: the cluster has been removed, but for an engine that did not answer.
REMOVED = "slurmbed.removed"
# On the volume for the user's file system: an image with which to remove the cluster's folder.
CLEARS_WITH = "slurmbed.clears-with"
