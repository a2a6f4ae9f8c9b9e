"""What each command does: one file for each, joining the stages to the store."""
