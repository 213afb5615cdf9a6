"""Replay a recorded workload through a site's own slurmctld, under a clock that jumps."""
