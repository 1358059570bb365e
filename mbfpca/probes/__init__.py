"""Classifiers that look for the group, and their AUC. Private."""
