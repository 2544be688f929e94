"""The exercises on backends, and on the Tensor above them."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyadept.linalg import expm
from pyadept.teach.course.declaration import PRODUCTS, Rule, Trial, exercise
from pyadept.teach.course.library import mine
from pyadept.teach.course.snippets import snippets_for
from pyadept.tensor import Tensor

_M = np.arange(6.0).reshape(2, 3)
_ROW = np.array([10.0, 20.0, 30.0])
_IGNORES_INDEXER = "This reads the storage in order. Ask the Indexer where each element is."


@exercise("ListTensor", rule=Rule("Write the product as loops.", PRODUCTS))
def _list_tensor() -> Iterator[Trial]:
    run = snippets_for("ListTensor", operator=operator)
    x = "x = ListTensor([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], mine.Indexer((2, 3)))"
    xt = f"{x}; xt = x.view(x.indexer.permute((1, 0)))"
    yield run(f"{x}; x.to_numpy()", _M, mistakes={"Give it the Indexer's shape.": _M.ravel()})
    yield run(f"{xt}; xt.storage is x.storage", True, "A view shares the storage.")
    yield run(f"{xt}; xt.to_numpy()", _M.T, mistakes={_IGNORES_INDEXER: _M.reshape(3, 2)})
    yield run(f"{x}; x.view(x.indexer.select((1, 2))).to_numpy()", np.array(5.0))
    yield run(
        "Child = type('Child', (ListTensor,), {}); x = Child([7.0], mine.Indexer((1,))); "
        "type(x.view(x.indexer)).__name__",
        "Child",
        mistakes={"Write type(self) for the class, so that a subclass can inherit.": "ListTensor"},
    )
    y = "y = ListTensor([6.0, 7.0], mine.Indexer((3, 2), (0, 1)))"
    difference = np.array([6.0, 7.0]) - _M.T
    wrong = {"Pass the element of self first.": -difference}
    yield run(f"{xt}; {y}; y.combine(operator.sub, xt).to_numpy()", difference, mistakes=wrong)
    c = "c = ListTensor([9.0] * 5, mine.Indexer((2, 2), (2, 1), 1))"
    product = (_M @ np.array([[6.0, 7.0]] * 3)).ravel()
    wrong = {"Replace what is in the storage, and do not add to it.": np.r_[9, product + 9]}
    code = f"{x}; {y}; {c}; c.store_product(x, y); c.storage"
    yield run(code, np.r_[9, product], "c is a view with an offset.", mistakes=wrong)
    v = "v = x.view(mine.Indexer((2, 2), (1, 3), 1))"
    code = f"{x}; {v}; {c}; c.store_product(v, v); c.to_numpy()"
    yield run(code, _M.T[1:] @ _M.T[1:], "v is a transposed view with an offset.")


@exercise(
    "Tensor",
    rule=Rule(
        "Broadcast with mine.stretch, leave the storage to the backend, and name no backend.",
        forbids="storage ListTensor CompiledTensor",
        requires="mine.stretch",
    ),
)
def _tensor() -> Iterator[Trial]:
    other = type("Other", (mine.ListTensor,), {})
    run = snippets_for("Tensor", Other=other, m=_M, row=_ROW)
    x = "x = Tensor(mine.ListTensor.from_numpy(m))"
    y = "y = Tensor(mine.ListTensor.from_numpy(row))"
    about = f"m is {_M.tolist()}, and row is {_ROW.tolist()}."
    yield run(f"{x}; x.T and x.T.to_numpy()", _M.T, about)
    yield run(f"{x}; x.T.impl.storage is x.impl.storage", True, "A transpose is a view.")
    yield run("Tensor(Other.from_numpy(np.ones((2, 3, 4)))).T.shape", (4, 3, 2))
    yield run(f"{x}; (x + x).to_numpy()", 2 * _M, about)
    yield run(f"{x}; {y}; (x * y).to_numpy()", _M * _ROW, about)
    yield run(f"{x}; {y}; (y + x).to_numpy()", _ROW + _M, about)
    yield run(f"{x}; x + x.T", ValueError, "(2, 3) and (3, 2) do not broadcast.")
    yield run(f"{x}; x + Tensor(Other.from_numpy(m))", ValueError, "Other is another backend.")
    yield run(f"{x}; (x @ x.T).to_numpy()", _M @ _M.T, about)


@exercise("SparseTensor")
def _sparse_tensor() -> Iterator[Trial]:
    a = np.array([[0.0, 2.0, 0.0], [0.0, 0.0, 3.0], [0.0, 0.0, 0.0]])
    run = snippets_for("SparseTensor", Tensor=Tensor, expm=expm, a=a)
    about = f"a is {a.tolist()}."
    x = "x = Tensor(SparseTensor.from_numpy(a))"
    wrong: dict[str, Any] = {"Leave out the zeros.": lambda storage: len(storage) == 9}
    yield run(
        "x = SparseTensor.from_numpy(a); x and x.storage", {1: 2, 5: 3}, about, mistakes=wrong
    )
    wrong = {"An address that is not in the dict holds 0.": KeyError}
    yield run("SparseTensor.from_numpy(a).to_numpy()", a, about, mistakes=wrong)
    yield run(f"{x}; x.T.impl.storage is x.impl.storage", True, "A view shares the storage.")
    yield run(f"{x}; x.T.impl.to_numpy()", a.T, about, mistakes={_IGNORES_INDEXER: a})
    yield run(f"{x}; x[1:, ::-1].impl.to_numpy()", a[1:, ::-1], about)
    yield run("SparseTensor.from_numpy(a.T).to_numpy()", a.T, about)
    yield run("str(SparseTensor.from_numpy(np.zeros(2, 'float32')).to_numpy().dtype)", "float32")
    yield run(f"{x}; expm(x + x).impl.to_numpy()", np.eye(3) + 2 * a + 2 * a @ a, about)
