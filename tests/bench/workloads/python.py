"""Parse and serialise generated source: PYTHONMALLOC=malloc python3 python.py"""

import ast
import json

source = "\n".join(
    f"def f{i}(a, b={i}):\n    return [x * b for x in a if x % {i + 2}] + [{{'k': '{i}'}}]"
    for i in range(1500)
)
total = 0
for _ in range(3):
    tree = ast.parse(source)
    nodes = [{"kind": type(n).__name__, "fields": list(n._fields)} for n in ast.walk(tree)]
    total += len(json.loads(json.dumps(nodes))) + len(ast.unparse(tree))
print(total)
