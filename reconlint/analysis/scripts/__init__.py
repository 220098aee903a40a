"""The commands that Makefiles, shell scripts, GitHub workflows and Go or Python programs start."""
