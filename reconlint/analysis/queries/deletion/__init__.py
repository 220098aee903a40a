"""The cleanup steps of a deletion, and what becomes of their failures."""
