"""The daemon: sources in, decisions and health out."""
