"""Source text to declarations, flow graphs, comments and positions."""
