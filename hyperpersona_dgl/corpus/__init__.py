"""Turn tables into documents, authors and labels."""
