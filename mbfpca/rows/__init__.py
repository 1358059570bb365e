"""Dense, sparse and Dask rows: sweeps, samples and moments. Private."""
