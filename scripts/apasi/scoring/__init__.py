"""Runs a benchmark's scorer, in the workflow or on anyone's files, and talks to its judge."""
