"""The HTML report: its data, sections and templates."""
