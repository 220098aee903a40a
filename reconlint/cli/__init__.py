"""The click commands, the terminal and the GitHub action."""
