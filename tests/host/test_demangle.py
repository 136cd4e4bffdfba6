"""Names are demangled, and one that stands for too much text is left alone."""

from gpuasm.host.demangle import demangle


def test_only_mangled_names_change():
    assert demangle(["_Z4fillPf", "i", "_Z\udcff", "_ZN1a1bEi"]) == [
        "fill(float*)",
        "i",
        "_Z\udcff",
        "a::b(int)",
    ]


def test_a_name_that_doubles_at_each_step_stays_mangled():
    steps = (f"S0_IS{digit}_S{digit}_E" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
    name = "_Z1f1A1BIS_S_E" + "".join(steps)
    assert demangle([name[:25], name]) == ["f(A, B<A, A>, B<B<A, A>, B<A, A> >)", name]
