"""The estimators. Import them from `mbfpca`."""
