"""The tools for a site: programs that take its configuration, and are clients of `Cluster`."""
