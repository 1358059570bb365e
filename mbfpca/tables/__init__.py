"""Raw tables. Import the public names from `mbfpca`."""
