"""The Go front end, on tree-sitter."""
