"""Finds a project's files, and resolves names to their declarations."""
