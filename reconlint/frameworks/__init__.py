"""What the names in common libraries mean, as tables."""
