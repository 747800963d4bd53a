"""Builds what runs on phones. Used by the package build only."""
