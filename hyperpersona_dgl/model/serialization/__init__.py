"""Model files of every released format."""
