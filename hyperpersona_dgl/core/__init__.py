"""Types and names that every layer shares: traits, outcomes, levels and digests."""
