"""The public face: `Cluster`, `Host` and `rehearse`."""
