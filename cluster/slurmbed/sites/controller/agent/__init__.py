"""What is copied into a controller's container, and runs there."""
