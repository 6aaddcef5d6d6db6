"""From scores to a decision: who is enrolled, whose turn it is, and when to give a name."""
