"""What becomes of a read's NotFound, and of its other failures."""
