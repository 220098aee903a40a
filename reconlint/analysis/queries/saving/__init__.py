"""Whether a change to status or finalizers reaches the API server."""
