"""Benchmarks and the papers' studies. They are not installed; run them from the repository's root."""
