"""The public Python API, which the command line also uses. docs/python-api.md describes it."""
