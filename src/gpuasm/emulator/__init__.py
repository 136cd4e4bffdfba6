"""Runs kernels of either vendor. A vendor describes each instruction in the language of this package.

`values`, `floats` and `lanes` build expressions, and `effects` says what an instruction does with them:

    with describing(guard=P[0]) as body:
        R[2] = floats.fma(R[0].view(F32), R[1].view(F32), R[2].view(F32), Rounding.ZERO)

`lowering` turns such a body into ops for the native interpreter, and `running` runs the `launch.Launch`
that a vendor has set up.
"""
