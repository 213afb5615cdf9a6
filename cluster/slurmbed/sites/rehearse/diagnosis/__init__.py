"""Find the setting behind each of Slurm's complaints, and what to do about it."""
