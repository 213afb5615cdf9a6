"""`Cluster`, `Host` and the types of their options."""
