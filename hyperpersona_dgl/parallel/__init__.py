"""Run work on threads, on a Dask cluster or in a separate process."""
