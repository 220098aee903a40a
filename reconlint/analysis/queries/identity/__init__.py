"""Whether a thing gets a new name or inventory on each run."""
