"""Models with random effects: maximum likelihood, and what it shares with their posteriors."""
