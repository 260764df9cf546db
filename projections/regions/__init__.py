"""The region of outcomes still possible, and the exact checks on it. Nothing here searches."""
