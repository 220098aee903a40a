"""Chooses the files and roots, runs the rules on them, and compares the findings with a base."""
