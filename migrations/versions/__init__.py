"""One module for each store format. A released revision never changes, and imports nothing from the package."""
