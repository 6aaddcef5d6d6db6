"""Trains the network to imitate a larger one, which hears the same speech clean. It needs PyTorch."""
