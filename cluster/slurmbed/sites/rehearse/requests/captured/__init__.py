"""Which of a capture's jobs a change would strand."""
