"""The kind of script that callblame replaces: push on entry, pop on exit, count callers."""

from collections import Counter, defaultdict
from typing import Any

WATCHED = {"operator new", "operator new[]", "malloc", "calloc", "realloc"}

stack: list[str] = []
callers: defaultdict[str, Counter[str]] = defaultdict(Counter)


def uftrace_entry(context: dict[str, Any]) -> None:
    name = context["name"]
    if name in WATCHED and stack:
        callers[name][stack[-1]] += 1
    stack.append(name)


def uftrace_exit(context: dict[str, Any]) -> None:
    if stack:
        stack.pop()


def uftrace_end() -> None:
    for name, counts in callers.items():
        print(name, counts.most_common(10))
