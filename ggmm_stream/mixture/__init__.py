"""The generalized Gaussian mixture: its density, kernels and fitting."""
