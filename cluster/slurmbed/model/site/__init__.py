"""Read a copy of a site's /etc/slurm, and make a scale model of it."""
