"""LDMS's slurm_notifier: job events, the `sock` protocol that carries them, and a subscriber."""
