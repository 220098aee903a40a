"""Rewrites of source code that keep its meaning, for tests of what must not change a finding."""
