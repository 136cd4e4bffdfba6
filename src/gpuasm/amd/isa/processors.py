"""The AMD processors, their other names, and what a target id or a feature string selects on each."""

from typing import NamedTuple

from gpuasm.errors import TargetError, printable

#: In a workgroup.
MAX_THREADS = 1024


class Processor(NamedTuple):
    """`machine` is the low byte of a code object's e_flags. `table` is the processor that lends its table."""

    name: str
    machine: int
    major: int
    minor: int
    stepping: int
    table: str
    #: Whether the processor has the feature at all.
    xnack: bool = False
    sramecc: bool = False

    @property
    def generic(self) -> bool:
        return self.name.endswith("-generic")

    @property
    def version(self) -> tuple[int, int, int]:
        return self.major, self.minor, self.stepping

    @property
    def has_banks(self) -> bool:
        """Whether it has VGPRs from v256 up, which a mode picks."""
        return self.version >= (12, 5, 0)

    @property
    def wave_sizes(self) -> tuple[int, ...]:
        """The default comes first."""
        if self.major < 10:
            return (64,)
        return (32, 64) if self.version < (12, 5, 0) else (32,)


PROCESSORS = {
    processor.name: processor
    for processor in (
        Processor("gfx801", 0x28, 8, 0, 1, "gfx803", xnack=True),
        Processor("gfx802", 0x29, 8, 0, 2, "gfx803"),
        Processor("gfx803", 0x2A, 8, 0, 3, "gfx803"),
        Processor("gfx805", 0x3C, 8, 0, 5, "gfx803"),
        Processor("gfx810", 0x2B, 8, 1, 0, "gfx810", xnack=True),
        Processor("gfx900", 0x2C, 9, 0, 0, "gfx900", xnack=True),
        Processor("gfx902", 0x2D, 9, 0, 2, "gfx900", xnack=True),
        Processor("gfx904", 0x2E, 9, 0, 4, "gfx904", xnack=True),
        Processor("gfx906", 0x2F, 9, 0, 6, "gfx906", xnack=True, sramecc=True),
        Processor("gfx908", 0x30, 9, 0, 8, "gfx908", xnack=True, sramecc=True),
        Processor("gfx909", 0x31, 9, 0, 9, "gfx900", xnack=True),
        Processor("gfx90a", 0x3F, 9, 0, 10, "gfx90a", xnack=True, sramecc=True),
        Processor("gfx90c", 0x32, 9, 0, 12, "gfx900", xnack=True),
        Processor("gfx942", 0x4C, 9, 4, 2, "gfx942", xnack=True, sramecc=True),
        Processor("gfx950", 0x4F, 9, 5, 0, "gfx950", xnack=True, sramecc=True),
        Processor("gfx1010", 0x33, 10, 1, 0, "gfx1010", xnack=True),
        Processor("gfx1011", 0x34, 10, 1, 1, "gfx1011", xnack=True),
        Processor("gfx1012", 0x35, 10, 1, 2, "gfx1011", xnack=True),
        Processor("gfx1013", 0x42, 10, 1, 3, "gfx1013", xnack=True),
        Processor("gfx1030", 0x36, 10, 3, 0, "gfx1030"),
        Processor("gfx1031", 0x37, 10, 3, 1, "gfx1030"),
        Processor("gfx1032", 0x38, 10, 3, 2, "gfx1030"),
        Processor("gfx1033", 0x39, 10, 3, 3, "gfx1030"),
        Processor("gfx1034", 0x3E, 10, 3, 4, "gfx1030"),
        Processor("gfx1035", 0x3D, 10, 3, 5, "gfx1030"),
        Processor("gfx1036", 0x45, 10, 3, 6, "gfx1030"),
        Processor("gfx1100", 0x41, 11, 0, 0, "gfx1100"),
        Processor("gfx1101", 0x46, 11, 0, 1, "gfx1100"),
        Processor("gfx1102", 0x47, 11, 0, 2, "gfx1100"),
        Processor("gfx1103", 0x44, 11, 0, 3, "gfx1100"),
        Processor("gfx1150", 0x43, 11, 5, 0, "gfx1150"),
        Processor("gfx1151", 0x4A, 11, 5, 1, "gfx1150"),
        Processor("gfx1152", 0x55, 11, 5, 2, "gfx1150"),
        Processor("gfx1153", 0x58, 11, 5, 3, "gfx1150"),
        Processor("gfx1200", 0x48, 12, 0, 0, "gfx1200"),
        Processor("gfx1201", 0x4E, 12, 0, 1, "gfx1200"),
        Processor("gfx1250", 0x49, 12, 5, 0, "gfx1250", xnack=True, sramecc=True),
        Processor("gfx1251", 0x5A, 12, 5, 1, "gfx1251", xnack=True, sramecc=True),
        Processor("gfx9-generic", 0x51, 9, 0, 0, "gfx9-generic", xnack=True),
        Processor("gfx9-4-generic", 0x5F, 9, 4, 0, "gfx9-4-generic", xnack=True, sramecc=True),
        Processor("gfx10-1-generic", 0x52, 10, 1, 0, "gfx1010", xnack=True),
        Processor("gfx10-3-generic", 0x53, 10, 3, 0, "gfx1030"),
        Processor("gfx11-generic", 0x54, 11, 0, 3, "gfx1100"),
        Processor("gfx12-generic", 0x59, 12, 0, 0, "gfx1200"),
    )
}

ALIASES = {
    "carrizo": "gfx801",
    "iceland": "gfx802",
    "tonga": "gfx802",
    "fiji": "gfx803",
    "polaris10": "gfx803",
    "polaris11": "gfx803",
    "tongapro": "gfx805",
    "stoney": "gfx810",
}

#: What `-mattr` may name. The last of them steer a compiler, and change nothing that is assembled.
FEATURES = (
    "wavefrontsize32", "wavefrontsize64", "real-true16", "xnack", "sramecc", "cumode", "tgsplit",
    "flat-for-global", "promote-alloca", "unaligned-access-mode", "precise-memory", "load-store-opt",
)  # fmt: skip


class Target(NamedTuple):
    """A processor with its features settled. For `xnack` and `sramecc`, None is "any" or "unsupported"."""

    processor: Processor
    wave_size: int
    #: Whether 16-bit registers are spelled `v5.l` and `v5.h`.
    true16: bool = False
    xnack: bool | None = None
    sramecc: bool | None = None
    #: Both wave sizes were asked for: lane masks of either width assemble.
    any_wave: bool = False
    cumode: bool = False
    tgsplit: bool = False

    @property
    def id(self) -> str:
        """The target id, such as `gfx90a:sramecc+:xnack-`."""
        settings = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return self.processor.name + "".join(
            f":{n}{'+' if on else '-'}" for n, on in settings if on is not None
        )


def is_known(name: str) -> bool:
    """Whether `name` is a processor, an alias, or a target id that starts with one."""
    base = name.partition(":")[0]
    return base in PROCESSORS or base in ALIASES


def processor(name: str) -> Processor:
    """The processor of a name or an alias."""
    if found := PROCESSORS.get(ALIASES.get(name, name)):
        return found
    if len(name) == len("gfx700") and name.startswith(("gfx6", "gfx7")):
        raise TargetError(f"{printable(name)} is older than gfx801, the first processor that is supported")
    raise TargetError(f"unknown AMD processor '{printable(name)}'" + _nearest(name, [*PROCESSORS, *ALIASES]))


def by_machine(machine: int) -> Processor | None:
    """The processor that the low byte of a code object's e_flags names."""
    return next((each for each in PROCESSORS.values() if each.machine == machine), None)


def target(name: str, features: str = "") -> Target:
    """Parses a processor name or a target id, and features in the manner of `-mattr=+a,-b`."""
    base, *suffixes = name.split(":")
    chip = processor(base)
    settings: dict[str, bool] = {}
    for suffix in suffixes:
        feature = suffix[:-1]
        if feature not in ("xnack", "sramecc") or suffix[-1] not in "+-" or feature in settings:
            raise TargetError(f"bad target id '{printable(name)}': write it like gfx90a:sramecc+:xnack-")
        if not getattr(chip, feature):
            raise TargetError(f"{chip.name} has no {feature} setting")
        settings[feature] = suffix[-1] == "+"
    for item in filter(None, map(str.strip, features.split(","))):
        feature = item[1:] if item[0] in "+-" else item
        if feature not in FEATURES:
            raise TargetError(f"unknown feature '{printable(feature)}'" + _nearest(feature, list(FEATURES)))
        settings[feature] = item[0] != "-"
    asked = [size for size in (32, 64) if settings.get(f"wavefrontsize{size}")]
    if len(chip.wave_sizes) == 1:
        asked = sorted({*asked, *chip.wave_sizes})
    return Target(
        chip,
        wave_size=asked[0] if len(asked) == 1 else chip.wave_sizes[0],
        true16=chip.major >= 11 and settings.get("real-true16", chip.major == 11),
        xnack=settings.get("xnack") if chip.xnack else None,
        sramecc=settings.get("sramecc") if chip.sramecc else None,
        any_wave=len(asked) == 2,
        cumode=settings.get("cumode", chip.version >= (12, 5, 0)),
        tgsplit=settings.get("tgsplit", False),
    )


def _nearest(word: str, known: list[str]) -> str:
    from difflib import get_close_matches

    matches = get_close_matches(word.lower(), known)
    return f"; did you mean {', '.join(matches)}?" if matches else f"; known: {', '.join(known)}"
