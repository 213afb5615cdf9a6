"""The Docker engine. No code outside this package imports `docker`."""
