"""Audits and comparisons. Import the public names from `mbfpca`."""
