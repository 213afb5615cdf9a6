"""Judge a site's files at their full size, before anything boots."""
