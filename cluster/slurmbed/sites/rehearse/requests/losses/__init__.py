"""What a change or an upgrade takes away, from how Slurm reads each side and treats requests."""
