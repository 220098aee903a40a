"""What happens on a path: the scenario walker and its facts."""
