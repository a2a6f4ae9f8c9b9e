"""Language features: word and phrase counts, dictionaries, topics and statement-based measures."""
