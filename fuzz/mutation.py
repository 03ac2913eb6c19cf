"""Changes that get past a syntax check, which few changes of single bytes do."""

import re

# A value of JSON or of YAML, or a word.
_VALUE = re.compile(
    rb'"(?:[^"\\\n]|\\.)*"(?!:)|\{[^{}\n]*\}|\[[^\[\]\n]*\]|(?<=: )[^\s,{}\[\]"]+|(?<=\s)\w+(?=\s)'
)
_ODD = [
    *b'null true 0 -1 -0.0 1.5 1e308 1e999 nan [] {} [[]] [null] {"":null} "" " " "."'.split(b" "),
    *rb'"\u0000" "\ud800" "\n" "\u2028" "\u001b[2J" "../x" "~x" "$X" "%s" "[" "http://["'.split(),
    *(str(number).encode() for number in (2**31, 2**53, 2**63, 2**64, -(2**63) - 1, 10**400)),
    *('"é"'.encode(), '"²"'.encode(), '"İ"'.encode(), b'"\xff"', b"9" * 5000),
    *(b"[" * depth + b"]" * depth for depth in (20, 400, 950, 5000)),
    *(b'{"a":' * depth + b"1" + b"}" * depth for depth in (20, 400, 950, 5000)),
    *(b'"' + each * 60_000 + b'"' for each in (b"a", b" ", b"1", b"a ", b"/")),
]


def mutated(data, random, seeds, by_bytes):
    if random.random() < 0.3:
        # Much of a corpus is soon too broken to reach far.
        data = random.choice(seeds)
    values = [*_VALUE.finditer(data[:10_000])]
    choice = random.random()
    if values and choice < 0.45:
        start, end = random.choice(values).span()
        others = _ODD if choice < 0.3 else _VALUE.findall(random.choice(seeds)) or _ODD
        return data[:start] + random.choice(others) + data[end:]
    start = random.randrange(len(data) + 1)
    if choice < 0.5:
        # Repeating a few bytes finds deep recursion, and patterns that backtrack.
        piece = data[start : start + random.choice((1, 1, 2, 3, 5, 12, 40))]
        times = random.choice((30, 1000, 60_000 // max(len(piece), 1)))
        return data[:start] + piece * times + data[start:]
    if choice < 0.65:
        lines = data.split(b"\n")
        at = random.randrange(len(lines))
        lines[at : at + random.randrange(2)] = [random.choice(random.choice(seeds).split(b"\n"))]
        return b"\n".join(lines)
    return by_bytes(data, len(data) + 64)
