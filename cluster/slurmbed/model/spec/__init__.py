"""What a cluster is made of: validated, frozen, and whole without any file beside it."""
