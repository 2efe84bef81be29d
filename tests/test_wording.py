"""How results print."""

import necker


def test_names_print_as_short_plain_text():
    net = necker.Network.from_ising({}, {("red\x1b[31m\n", "long" * 500): -1})
    assert repr(net) == "<Network of 2 spin units and 1 link>"
    lines = repr(necker.infer(net)).splitlines()
    assert len(lines) == 3 and all(line.isprintable() and len(line) < 80 for line in lines)
    assert r"P(red\x1b[31m\n = 1)" in lines[1]
