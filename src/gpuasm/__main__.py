"""`python -m gpuasm`."""

from gpuasm.cli import main

main()
