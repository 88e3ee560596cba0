"""NumPy kernels for what prediction needs: slow, but with nothing to compile. They work in float64."""
