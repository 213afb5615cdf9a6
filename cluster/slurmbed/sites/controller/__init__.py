"""A site's slurmctld alone in a container, for a rehearsal or a replay."""
