"""One file per rule, installed as reconlint.rules and found by listing this package."""
