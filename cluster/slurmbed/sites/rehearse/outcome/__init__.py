"""What a rehearsal found: its verdict, the accept file, and the report."""
