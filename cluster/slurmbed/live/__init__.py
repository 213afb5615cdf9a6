"""One running cluster: its containers, its Slurm, its record and its lock."""
