"""The reference as a static site, which works when it is opened from disk."""
