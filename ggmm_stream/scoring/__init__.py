"""From the extractors' statistics to one table of normalised scores."""
