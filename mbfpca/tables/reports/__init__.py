"""Explain a table model, report on it, and check it on new rows."""
