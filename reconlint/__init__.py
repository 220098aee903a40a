"""Finds reconcile bugs in Kubernetes controllers written in Go and Python."""

__version__ = "0.5.0"
