"""Memory that is asked for directly, through the standard library, and from pymalloc."""

import json


def load():
    return bytearray(30_000_000)  # in load


def parse(text):
    return json.loads(text)  # in parse


def many_objects():
    chain = None
    for _ in range(300_000):
        chain = (chain, None)  # in many_objects
    return chain


def main():
    text = '"' + "x" * 10_000_000 + '"'
    return text, load(), parse(text), many_objects()


kept = main()
