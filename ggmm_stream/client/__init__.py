"""Receives what the daemon publishes. Imports neither numba, numpy nor the audio stack."""

from ggmm_stream.client.freshness import Event, Notice
from ggmm_stream.client.subscriber import Subscriber

__all__ = ["Event", "Notice", "Subscriber"]
