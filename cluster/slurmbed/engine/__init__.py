"""The engine, Docker or Podman. No code outside this package imports `docker`."""
