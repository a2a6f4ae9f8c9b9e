"""The DuckDB file and the FAISS index beside it. Nothing here imports torch."""
