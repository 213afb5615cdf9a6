"""From a spec to the hosts, files and mounts of a cluster, by pure functions."""
