"""What each call is, on any path: its callees, its values and its events."""
