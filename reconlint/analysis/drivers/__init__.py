"""A driver calls a controller's entry points as its framework would, and acts on what they return."""
