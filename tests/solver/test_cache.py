"""The store of oracle answers."""

import pytest

from gpuasm.solver.cache import Cache, OracleError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_only_new_requests_are_asked():
    asked = []

    def ask(requests):
        asked.append(requests)
        return [request.upper() for request in requests]

    assert Cache("tool").answers([b"a", b"b", b"a"], ask) == [b"A", b"B", b"A"]
    assert Cache("tool").answers([b"c", b"b"], ask) == [b"C", b"B"]
    assert Cache("tool").answers([b"c"], ask) == [b"C"]
    assert Cache("other").answers([b"c"], ask) == [b"C"]
    assert asked == [[b"a", b"b"], [b"c"], [b"c"]]


def test_an_interrupted_call_stores_nothing():
    def interrupt(requests):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Cache("tool").answers([b"a"], interrupt)
    assert Cache("tool").answers([b"a"], lambda requests: [b"later"]) == [b"later"]


def test_a_damaged_store_is_named():
    cache = Cache("tool")
    cache.answers([b"a"], lambda requests: [b"A"])
    cache.path.write_bytes(b"not a database" * 100)
    with pytest.raises(OracleError, match=r"tool\.sqlite.*delete"):
        cache.answers([b"a"], lambda requests: [b"A"])
