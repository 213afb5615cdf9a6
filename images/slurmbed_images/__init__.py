"""The build contexts of slurmbed's images. Internal to slurmbed: nothing here is public."""
