"""Checked expressions, evaluated over arrays."""
