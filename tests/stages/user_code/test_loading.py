"""The keys of objects from a notebook or script."""

import importlib
import json
import os
import subprocess
import sys

import pytest
from scipy import stats
from sklearn.model_selection import RandomizedSearchCV
from sklearn.svm import SVC

from dasksub.stages.user_code.code import UNKNOWN
from dasksub.stages.user_code.loading import Loader

# Each number from 101 on is something that can change an answer.
CELL = """
import dataclasses, enum, functools, re
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

LIMIT, WORDS, TABLE = 101, {"a", "b", "c", "102"}, np.array([103.0])
OPTIONS, PATTERN, DRAWS = {"deep": [104]}, re.compile("105"), np.random.default_rng(106)
UNUSED = object()

class Mode(enum.Enum):
    FAST = 107

@dataclasses.dataclass
class Settings:
    depth: int = 108

@functools.cache
def cached(n):
    return 109 if n < 1 else cached(n - 1)

def adder(amount):
    return lambda x: x + amount

def helper(x, by=110, *, offset=111):
    return [adder(LIMIT)(one) for one in x if one in {"p", "q", "112"}]

class Base(BaseEstimator):
    scale = 113

    @staticmethod
    def still():
        return 114

    @property
    def size(self):
        return 115

    @functools.cached_property
    def lazy(self):
        return 116

class Mine(ClassifierMixin, Base):
    shift = functools.partial(helper, by=117)

    def __init__(self, k=118):
        self.k = k

    def fit(self, x, y):
        self.fitted_ = True
        return self

    def predict(self, x):
        return WORDS, TABLE, OPTIONS, PATTERN, DRAWS, Mode.FAST, Settings(), cached(1)

thing = make_pipeline(FunctionTransformer(adder(119)), Mine(k=120))
"""


def defined(text):
    exec(text, cell := {"__name__": "__main__"})
    return cell


def test_a_key_follows_all_that_the_code_uses_and_nothing_else(tmp_path):
    def source(thing):
        code = Loader(tmp_path)(thing)
        assert UNKNOWN not in code.parts
        return code.source

    first = source((cell := defined(CELL))["thing"])
    assert source(cell["thing"].fit(cell["TABLE"][None], [1])) == first
    assert source(defined("\n\n# moved\n" + CELL.replace("object()", "5"))["thing"]) == first
    edited = [source(defined(CELL.replace(str(n), "99"))["thing"]) for n in range(101, 121)]
    assert len({first, *edited}) == 21


def test_a_key_is_the_same_in_a_new_process(tmp_path):
    ending = """
import json, pathlib
from dasksub.stages.user_code.loading import Loader
print(json.dumps(Loader(pathlib.Path.cwd())(thing).parts))
"""
    (tmp_path / "script.py").write_text(CELL + ending)
    command, environment = [sys.executable, tmp_path / "script.py"], {"PYTHONHASHSEED": "1"}
    parts = json.loads(subprocess.check_output(command, env=os.environ | environment))
    assert parts == Loader(tmp_path)(defined(CELL)["thing"]).parts


def test_a_random_search_is_keyed_on_its_distributions_and_not_their_generator(tmp_path):
    def source(top=10, seed=None):
        space = {"C": stats.loguniform(1, top), "degree": stats.randint(1, 4), "tol": [0.1]}
        return Loader(tmp_path)(RandomizedSearchCV(SVC(), space, random_state=seed)).source

    first = source()
    stats.uniform.rvs()  # which moves numpy's global generator on
    assert source() == first
    assert len({first, source(top=20), source(seed=1)}) == 3


@pytest.mark.parametrize("body", ["eval('A')", "globals()['A']", "importlib.import_module(x)"])
def test_code_that_cannot_be_followed_is_never_reused(tmp_path, body):
    function = defined(f"import importlib\ndef f(x, rng): return {body}")["f"]
    assert Loader(tmp_path)(function).source != Loader(tmp_path)(function).source


def test_loading_leaves_the_notebooks_class_with_its_globals(tmp_path):
    cell = defined("A = 1\nclass Mine:\n    def answer(self): return A")
    first = Loader(tmp_path)(cell["Mine"]).value
    cell["A"] = 2
    second = Loader(tmp_path)(cell["Mine"]).value
    assert [kind().answer() for kind in (first, second, cell["Mine"])] == [1, 2, 2]


@pytest.mark.parametrize("is_beside", [True, False])
def test_an_imported_helper_is_in_the_key(tmp_path, monkeypatch, is_beside):
    (package := tmp_path / "lib" / "toolbox").mkdir(parents=True)
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(package.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    sources = []
    for answer in (1, 1, 2):
        (package / "parts.py").write_text(f"def answer(): return {answer}")
        importlib.invalidate_caches()
        cell = defined("import toolbox.parts\ndef f(): return toolbox.parts.answer()")
        code = Loader(package.parent if is_beside else tmp_path)(cell["f"])
        assert bool(code.imported.files) != is_beside and code.value() == answer
        sources.append(code.source)
        del sys.modules["toolbox"], sys.modules["toolbox.parts"]
    assert sources[0] == sources[1] != sources[2]
