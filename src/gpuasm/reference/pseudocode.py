"""Prints what an instruction does, from the body that the emulator runs for it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from gpuasm.emulator.effects import ACTIVE, EVERY, Body, Call, Effect, Space, word_count
from gpuasm.emulator.matrices import KINDS
from gpuasm.emulator.values import U32, U64, Value
from gpuasm.reference.formulas import AND, Printer, bare, parts, register_of, registers

#: Longer code explains less than a summary does.
_MOST_LINES, _MOST_CHARACTERS = 16, 1000
#: A part of a formula that is used twice gets a name if it is longer than this.
_LONGEST_REPEATED = 22
#: No effect has more words of results.
_MOST_WORDS = 16
_STATEMENTS = {
    "exit": "end_thread", "yield": "let_others_run", "converge": "wait_for_lanes",
    "arrive": "arrive_at_barrier", "wait": "wait_at_barrier", "commit": "commit_group",
    "wait_for_work": "wait_until_groups_left", "load_box": "copy_tile_to_shared",
    "store_box": "copy_tile_from_shared", "signal_later": "signal_mbarrier_when_done",
    "arrive_at_phase": "arrive_at_mbarrier", "test_phase": "is_phase_over", "load_start": "global_or_zeros",
}  # fmt: skip
#: Which operands of these effects a reader needs. The others tell the emulator of formats and queues.
_SHOWN = {
    "commit": slice(0), "wait_for_work": slice(1, 2), "load_box": slice(0), "store_box": slice(0),
    "arrive": slice(2), "signal_later": slice(-1, None), "arrive_at_phase": slice(-3, None),
    "load_start": slice(2, None),
}  # fmt: skip
_BOOKKEEPING = ("notice_phase", "poll_again")
_MATRIX_EFFECTS = ("gather", "load_matrix", "expand", "scale_rows", "stack", "matrix_product")
_FLOAT_NAMES = {(16, 10): "f16", (16, 7): "bf16", (19, 10): "tf32", (32, 23): "f32", (64, 52): "f64"}


def lines(body: Body, *, implicit_guard: bool = False) -> list[str] | None:
    """None if it is too long to help. With `implicit_guard`, a mask of lanes around it all is left out."""
    found = _Writer(body, implicit_guard).lines()
    return found if len(found) <= _MOST_LINES and sum(map(len, found)) <= _MOST_CHARACTERS else None


def effects_of(body: Body) -> list[Effect]:
    """The effects of a body, without those by which the emulator keeps its books and checks for faults."""
    own = [effect for effect in body.effects[body.before_guard :] if effect.primitive not in _BOOKKEEPING]
    return [effect for effect in own if effect.primitive != "fail" or effect.lanes is body.guarded]


def operands_of(effect: Effect) -> Sequence[Value]:
    """The operands that an effect's line shows."""
    if effect.primitive in ("load_matrix", "store_matrix"):
        return ()
    return effect.operands[_SHOWN.get(effect.primitive, slice(None))]


class _Writer:
    def __init__(self, body: Body, implicit_guard: bool) -> None:
        self._effects = effects_of(body)
        self._implicit_guard = implicit_guard
        self._names: dict[int, str] = {}
        self._results: dict[int, list[str]] = {}
        self._matrices: dict[int, str] = {}
        self._matrix_numbers = count()
        products = [effect for effect in self._effects if effect.primitive == "matrix_product"]
        if len(products) == 1:
            numbers = (number.known for number in products[0].operands)
            self._matrices = {number: name for number, name in zip(numbers, "DABC", strict=False) if number}
        self._has_product = bool(products)
        writes = (effect for effect in self._effects if effect.primitive == "write")
        self._written = {(effect.detail, effect.operands[0].known) for effect in writes}
        atomics = [effect for effect in self._effects if effect.primitive == "atomic"]
        if len(atomics) > 1:
            for number, effect in enumerate(atomics):
                self._names[id(effect.operands[1])] = f"old{number}"
        self._has_one_scope = len({id(effect.lanes) for effect in self._effects}) == 1
        self._printer = Printer(self._names, self._results)
        self._temporaries = (f"t{number}" for number in count())
        self._uses = Counter[int]()
        self._visited: set[int] = set()
        #: Each statement, with the conditions that it stands under.
        self._statements: list[tuple[tuple[str, ...], str]] = []
        self._is_asynchronous = False

    def lines(self) -> list[str]:
        groups = list(_grouped(self._effects))
        conditions = {id(each): each for group in groups for each in self._conditions(group[0].lanes)}
        for value in [*conditions.values(), *(value for group in groups for value in _values(group))]:
            self._count(value)
        for group in groups:
            self._write(group)
            if len(self._statements) > _MOST_LINES:
                break
        found = []
        open_scopes: tuple[str, ...] = ()
        for scopes, text in self._statements:
            for depth, scope in enumerate(scopes):
                if scopes[: depth + 1] != open_scopes[: depth + 1]:
                    found.append("    " * depth + scope)
            found.append("    " * len(scopes) + text)
            open_scopes = scopes
        return found

    def _count(self, value: Value) -> None:
        self._uses[id(value)] += 1
        if self._uses[id(value)] == 1:
            for part in parts(value):
                self._count(part)

    def _conditions(self, lanes: Value) -> list[Value]:
        found = []
        while lanes.primitive == "ballot":
            condition, lanes = lanes.arguments
            if not _is_all_lanes(condition) and not (self._implicit_guard and _is_exec(condition)):
                found.append(condition)
        return found[::-1] if lanes is ACTIVE or lanes is EVERY or lanes.known else [lanes]

    def _name_shared_parts(self, value: Value, scopes: tuple[str, ...]) -> bool:
        """Adds a line for each long part that is used twice. Returns whether the value is free of `old`."""
        if id(value) in self._visited:
            return True
        own = [self._name_shared_parts(part, scopes) for part in parts(value)]
        if value.primitive == "old" or not all(own):
            return False
        self._visited.add(id(value))
        if self._uses[id(value)] > 1 and own:
            text = self._printer.spelled_out(value).text
            if len(text) > _LONGEST_REPEATED or self._reads_a_result(value):
                self._names[id(value)] = next(self._temporaries)
                self._statements.append((scopes, f"{self._names[id(value)]} = {text}"))
        return True

    def _reads_a_result(self, value: Value) -> bool:
        """Whether it computes with a register that the instruction writes, so that its place matters."""
        if value.primitive in ("register", "view", "join"):
            return False
        words = (word for part in map(bare, parts(value)) for word in (part, *part.arguments))
        return any(register_of(word) in self._written for word in words)

    def _write(self, group: list[Effect]) -> None:
        effect = group[0]
        if effect.primitive in ("begin_work", "end_work"):
            self._is_asynchronous = effect.primitive == "begin_work"
            return
        if effect.lanes.known == 0:
            self._results[id(effect)] = ["0"] * (1 + _MOST_WORDS)
            return
        scopes: tuple[str, ...] = ()
        conditions = self._conditions(effect.lanes)
        for condition in conditions:
            self._name_shared_parts(condition, ())
        if conditions:
            tests = [self._printer.formula(each) for each in conditions]
            test = " & ".join(each.within(AND) for each in tests) if len(tests) > 1 else tests[0].text
            scopes = (f"if {test}:",)
        if self._is_asynchronous:
            scopes += ("async:",)
        for value in _values(group):
            self._name_shared_parts(value, scopes if self._has_one_scope else ())
        text = self._statement(group)
        if text:
            self._statements.append((scopes, text))

    def _statement(self, group: list[Effect]) -> str:
        effect, show = group[0], self._printer
        operands = effect.operands
        match effect.primitive:
            case "write":
                index, value = operands[0].known, show.words([each.operands[1] for each in group])
                if index is None:
                    return f"{effect.detail}[{show.text(operands[0])}] = {value}"
                return f"{registers(effect.detail, index, len(group))} = {value}"
            case "load":
                size = effect.detail.size
                words = [self._memory(effect, 4 * n, min(4, size)) for n in range(word_count(size))]
                self._results[id(effect)] = [self._memory(effect, 0, size), *words]
                return ""
            case "store":
                return f"{self._memory(effect, 0, effect.detail.size)} = {show.words(operands[1:])}"
            case "atomic":
                place = self._memory(effect, 0, effect.detail.size)
                return f"atomic: {show.text(operands[1])} = {place}; {place} = {show.text(operands[2])}"
            case "jump":
                return f"pc = {show.text(operands[0])}"
            case "fail":
                return f"fault({effect.detail[0]})"
            case "spread":
                matrix = self._matrix(operands[0])
                self._keep(effect, matrix if self._has_product else f"rearrange({matrix})")
                return ""
            case "store_matrix":
                return f"{_stored(effect)} = {self._matrix(operands[0])}"
            case name if name in _MATRIX_EFFECTS:
                text = self._matrix_formula(effect)
                number = operands[0].detail
                if number not in self._matrices:
                    self._matrices[number] = f"M{next(self._matrix_numbers)}"
                return f"{self._matrices[number]} = {text}"
        name = _STATEMENTS.get(effect.primitive, effect.primitive)
        call = f"{name}({', '.join(map(show.text, operands_of(effect)))})"
        if not isinstance(effect.detail, Call) or not effect.detail.results:
            return call
        return f"{self._keep(effect, next(self._temporaries))} = {call}"

    def _keep(self, effect: Effect, name: str) -> str:
        results = effect.detail.results
        words = [f"{name}[{n}]" for n in range(results)] if results > 1 else [name]
        self._results[id(effect)] = [name, *words]
        return name

    def _memory(self, effect: Effect, offset: int, size: int) -> str:
        address, space = bare(effect.operands[0]), effect.detail.space
        name = space.name.lower()
        if address.primitive == "join" and address.arguments[1].known == 0:
            address = address.arguments[0]
        elif space == Space.CONSTANT and address.high.known is not None:  # a bank has a window of addresses
            name, address = f"c[{address.high.known & 0xFF}]", address.low
        return f"{name}[{self._printer.text(address + offset)}].b{8 * size}"

    def _matrix(self, number: Value) -> str:
        if number.primitive == "select":
            condition, chosen, otherwise = number.arguments
            return f"({self._printer.text(condition)} ? {self._matrix(chosen)} : {self._matrix(otherwise)})"
        return self._matrices.get(number.detail, "0")

    def _matrix_formula(self, effect: Effect) -> str:
        operands = effect.operands
        if effect.primitive == "load_matrix":
            return _stored(effect)
        if effect.primitive == "gather":
            words = self._printer.words(operands[effect.detail.arguments :])
            return f"matrix({words}, {_shape(operands[1], operands[2], operands[4])})"
        a, b = self._matrix(operands[1]), self._matrix(operands[2])
        if effect.primitive != "matrix_product":
            return f"{effect.primitive}({a}, {b})"
        negated, saturates = operands[6].known, operands[-1].known
        total = f"{'-' if negated else ''}{a} @ transpose({b}) + {self._matrix(operands[3])}"
        total = f"saturate({total})" if saturates else total
        batches = operands[5].known or 1
        return f"{total}, for each of {batches} blocks of rows" if batches > 1 else total


def _grouped(effects: list[Effect]) -> Iterator[list[Effect]]:
    """Writes of one value to neighbouring registers are one group."""
    group: list[Effect] = []
    for effect in effects:
        if group and not _continues(group[-1], effect):
            yield group
            group = []
        group.append(effect)
    if group:
        yield group


def _continues(last: Effect, effect: Effect) -> bool:
    if not last.primitive == effect.primitive == "write" or last.detail is not effect.detail:
        return False
    before, index = last.operands[0].known, effect.operands[0].known
    if before is None or index != before + 1 or last.lanes is not effect.lanes:
        return False
    one, other = bare(last.operands[1]), bare(effect.operands[1])
    if one.primitive != other.primitive:
        return False
    if one.primitive == "loaded":
        return one.detail[0] is other.detail[0]
    return one.arguments[0] is other.arguments[0] if one.primitive == "word" else bool(register_of(one))


def _values(group: list[Effect]) -> Sequence[Value]:
    """The two words of one value count as one use of it."""
    if len(group) == 2 and bare(group[0].operands[1]).primitive == "word":
        return bare(group[0].operands[1]).arguments
    found = [value for effect in group for value in operands_of(effect)]
    return found + found[:1] if group[0].primitive == "atomic" else found


def _is_all_lanes(condition: Value) -> bool:
    return condition.primitive == "lanes_of" and condition.arguments[0].known in (U32.mask, U64.mask)


def _is_exec(condition: Value) -> bool:
    """Whether it is the lane's bit of AMD's `exec`."""
    if condition.primitive != "lanes_of":
        return False
    mask = bare(condition.arguments[0])
    low = register_of(mask.arguments[0]) if mask.primitive == "join" else None
    return bool(low and low[0].prefix == "exec")


def _stored(effect: Effect) -> str:
    """A matrix in memory. A descriptor tells where, in more words than a reader could follow."""
    _, rows, columns, element, space, *_ = effect.operands
    return f"{Space(space.detail).name.lower()}_matrix({_shape(rows, columns, element)})"


def _shape(rows: Value, columns: Value, element: Value) -> str:
    sizes = "x".join("n" if each.known is None else str(each.known) for each in (rows, columns))
    if element.known is None:
        return sizes
    bits, fraction, number, _ = element.known.to_bytes(4, "little")
    kind = KINDS[number]
    if kind in ("unsigned", "signed"):
        return f"{sizes} {'i' if kind == 'signed' else 'u'}{bits}"
    exponent = bits if kind == "power" else bits - fraction - 1
    name = _FLOAT_NAMES.get((bits, fraction), f"e{exponent}m{fraction}")
    return f"{sizes} {name}fnuz" if kind == "fnuz" else f"{sizes} {name}"
