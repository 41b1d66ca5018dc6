"""Studies too long for a build: what they are, their records, and the verdicts drawn from them."""
