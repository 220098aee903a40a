"""What a finalizer protects, and the ways to its removal."""
