"""Finds the controllers, and simulates their reconciles."""
