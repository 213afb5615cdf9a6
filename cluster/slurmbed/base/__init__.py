"""What every layer uses, and that knows nothing of Slurm or containers."""
