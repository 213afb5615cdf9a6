"""Put a site before real Slurm, run a workload on its model, and report."""
