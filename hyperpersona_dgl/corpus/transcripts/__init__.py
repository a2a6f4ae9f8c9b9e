"""Split transcripts into turns, and select their speakers."""
