"""The abstract interpreter: runs a controller's code on facts, against a model of what lies outside it."""
