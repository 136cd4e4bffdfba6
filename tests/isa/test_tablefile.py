"""A damaged table is refused with its line, and never crashes the engine."""

import pytest

from gpuasm.errors import FormatError
from gpuasm.isa import _engine, tablefile
from gpuasm.isa import grammar as g

#: A file of format 1, as released. It must load for good.
FORMAT_1 = """\
["gpuasm-table",1,"none"]
["syntax",4,"","","",0,0,["r#"],""]
["node",7,["register","r","0:4",16,1,0,1]]
["form","inc",4,"ff@24","1@24",["seq",[["mnemonic"]," ",7,", ",["number","s8:8*2","hex",[]]]],"0",[],"both",[],"",[]]
["end"]
"""  # noqa: E501


def test_format_1_loads_in_the_engine_and_in_python():
    assert _engine.Engine(_engine.Table(FORMAT_1.encode())).text(b"\3\xff\0\1") == "inc r3, -0x2"
    assert tablefile.loads(FORMAT_1).forms[0].root.children[-1] == g.Number(
        g.bits(8, 8, signed=True, scale=2)
    )


def test_a_checkout_with_crlf_loads():
    assert tablefile.loads(FORMAT_1.replace("\n", "\r\n")) == tablefile.loads(FORMAT_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('table",1', 'table",2', "line 1: table format 2 needs another version"),
        ("gpuasm-table", "other", "not a gpuasm table"),
        ('["end"]\n', "", "cut short"),
        ('" ",7', '" ",8', "line 4: a node is used before it is defined"),
        ("0:4", "190:4", "line 3: a field leaves the word"),
        ("8:8*2", "8:8*0", "bad field"),
        ("1@24", "1@23", "bits outside its mask"),
        ('"register"', '"regster"', "unknown word 'regster'"),
        ('["mnemonic"]', '["seq",[' * 300 + "]]" * 300, "nest too deeply"),
        ('["r#"],""', '["r#"],"other"', "names rules"),
    ],
)
def test_damage_is_named(old, new, message):
    with pytest.raises(FormatError, match=message):
        tablefile.loads(FORMAT_1.replace(old, new))


def test_text_may_hold_quotes():
    table = g.Table("none", g.Syntax(), (g.Form("x", 4, 0, 0, 'x "a\\"'),))
    assert _engine.Engine(_engine.Table(tablefile.dumps(table).encode())).text(bytes(4)) == 'x "a\\"'


def test_an_endless_walk_is_cut_short():
    node = g.choice("", "")
    for _ in range(60):
        node = g.seq(node, node)
    form = g.Form("x", 4, 0, 0, g.seq(g.Mnemonic(), node, "!"))
    engine = _engine.Engine(_engine.Table(tablefile.dumps(g.Table("none", g.Syntax(), (form,))).encode()))
    assert engine.decode_each([bytes(4)]) == [None]
    assert isinstance(engine.encode_each(["x"])[0], _engine.Failure)


def test_changing_one_form_changes_one_line():
    shared = g.seq(g.Mnemonic(), " ", g.Number(g.bits(0, 8)))
    forms = [g.Form(f"op{i}", 4, 0xFF00, i << 8, shared) for i in range(4)]
    before = tablefile.dumps(g.Table("none", g.Syntax(), tuple(forms)))
    forms[1] = g.Form("op1", 4, 0xFF00, 1 << 8, g.seq("op1 ", g.Number(g.bits(0, 7))))
    after = tablefile.dumps(g.Table("none", g.Syntax(), tuple(forms)))
    assert len(set(before.splitlines()) - set(after.splitlines())) == 1
