"""Read what Slurm prints. This also runs in containers, so it imports only the standard library."""
