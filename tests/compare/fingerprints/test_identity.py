"""Objects given in Python: equal ones resume in any process, and unequal ones never do."""

import subprocess
import sys

import pytest

from archetypes.compare.fingerprints.identity import identity

IMPORTS = """
import collections, dataclasses, datetime, decimal, enum, functools, pathlib, re, threading
import numpy, pydantic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from archetypes.compare.fingerprints.identity import identity
from archetypes.react import build
"""
# Each makes `it`, which holds the digit that takes the place of N.
HOLDERS = [
    "it = numpy.array([N, 5])",
    "it = decimal.Decimal('N')",
    "it = datetime.date(2020, 1, N)",
    "it = collections.deque([N])",
    "it = collections.OrderedDict(a=N)",
    "it = bytearray(b'N')",
    "it = {'a', 'b', 'c', 'N'}",
    "it = re.compile('N')",
    "it = pathlib.Path('N')",
    "it = functools.partial(max, N)",
    "it = functools.cache(lambda: N)",
    "it = [threading.Lock(), N]",
    "it = enum.Enum('Level', {'top': N}, module='notebook').top",
    "@dataclasses.dataclass(slots=True)\nclass A: x: int\nit = A(N)",
    "class A: rate = N\nclass B(A): pass\nit = B()",
    "class A:\n @property\n def rate(self): return N\nit = A()",
    "class A:\n @staticmethod\n def rate(): return N\nit = A",
    "class A(pydantic.BaseModel): x: int = pydantic.Field(description='N')\nit = A",
    "it = ChatOpenAI(model='a', api_key='none', stop=['N'])",
    "RATE = N\n@tool\ndef rate(of: str):\n 'A rate.'\n return RATE\n"
    "it = build(ChatOpenAI(model='a', api_key='none'), [rate])",
]


def identity_of(holder, digit):
    names = {"__name__": "notebook"}
    exec(IMPORTS + holder.replace("N", digit), names)
    return identity(names["it"])


@pytest.mark.parametrize("holder", HOLDERS)
def test_whatever_holds_a_value_is_told_apart_by_it(holder):
    assert identity_of(holder, "1") == identity_of(holder, "1") != identity_of(holder, "2")


def test_another_process_finds_them_the_same():
    made = [f"{holder.replace('N', '1')}\nprint(identity(it))" for holder in HOLDERS]
    code = "\n".join(["__name__ = 'notebook'", IMPORTS, *made])
    there = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert there.stdout.split() == [identity_of(holder, "1") for holder in HOLDERS]
