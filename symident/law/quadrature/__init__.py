"""The back end in floating point, whose integrals are sums over quadrature nodes."""
