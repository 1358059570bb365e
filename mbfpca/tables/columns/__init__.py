"""Read and encode the columns of a raw table."""
