"""The three estimators. Import them from `mbfpca`."""
