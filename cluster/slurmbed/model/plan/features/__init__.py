"""Optional parts of a cluster. Each module here is a feature, with a function `add(draft)`."""
