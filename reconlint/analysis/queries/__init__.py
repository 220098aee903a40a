"""Questions that rules ask of a controller, each answered from its events and by walks."""
