"""Prints the commonest instructions of each kernel in a library.

python histogram.py libcurand.so sm_90
"""

import sys
from collections import Counter

import gpuasm


def histograms(library: str, arch: str):
    """Each kernel's name, with how often it has each mnemonic."""
    for module in gpuasm.load(library):
        if module.arch == arch and module.kind in ("cubin", "code object"):
            for function in module.program():
                if function.is_kernel:
                    yield function.name, Counter(function.mnemonics)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for name, counts in histograms(*sys.argv[1:]):
        commonest = ", ".join(f"{count} {mnemonic}" for mnemonic, count in counts.most_common(5))
        print(f"{name}: {commonest}")
