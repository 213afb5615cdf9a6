"""What the bridge's C calls, and the only code that touches Slurm's memory."""
