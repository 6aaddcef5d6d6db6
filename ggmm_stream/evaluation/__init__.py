"""Trials, the paper's baselines and figures."""
