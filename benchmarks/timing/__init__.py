"""The rows of speed.py. Each function takes a Stage and yields Rows."""
