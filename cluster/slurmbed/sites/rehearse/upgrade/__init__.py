"""Add an upgrade, of the running model and of the site's data, to a rehearsal."""
