"""`slurmbed capture`: collect a site with one shell script, here or on another host."""
