"""Boot a site's scale model, and try its partitions and nodes with jobs."""
