"""The Python front end, on libcst."""
