"""An upgrade of a site's own accounting database and saved state."""
