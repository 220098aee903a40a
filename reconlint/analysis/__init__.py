"""Roots, values, events and the scenario walker."""
