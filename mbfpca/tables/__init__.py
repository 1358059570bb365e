"""Certified models of raw tables. Import the public names from `mbfpca`."""
