"""Whether a thing gets a new name on each run."""
