"""Subscribers that pass decisions on to other systems: Asterisk and MQTT."""
