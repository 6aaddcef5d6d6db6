"""Asterisk and MQTT."""
