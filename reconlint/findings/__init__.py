"""A finding and its trace, ignore comments and baselines."""
