"""Shows the figures of `gpuasm stats`: on a terminal, and as a page."""
