"""From options to a spec, and from a spec to a plan. Nothing here starts anything."""
