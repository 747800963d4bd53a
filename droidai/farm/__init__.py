"""Suites: reading them, planning them over a rack, and carrying them out."""
