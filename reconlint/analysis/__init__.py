"""Roots, values, events and the interpreter."""
