"""Output for people: the HTML report, figures and exported tables."""
