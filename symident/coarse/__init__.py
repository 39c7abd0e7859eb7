"""Coarse categorical data: weak and strong coarsening at random (car), after Jaeger (2005).

What is recorded of a true state is a set that holds it. A set is a collection of states, or text
such as "w1|w2"; "*" is every state. Results name sets by tuples. A law is a mapping from states to
numbers, or a sequence in their order. An assumption is "none", "weak" or "strong".

Start with `analyse`, which gives the whole answer. docs/coarse.md lists every call.

>>> from symident import coarse
>>> coarse.analyse(coarse.Data({"low": 3, "low|mid": 4, "mid": 1})).verdict
'either'
"""

import lazy_loader

# The exact checks need no scipy, sympy or pandas, so each name in the stub loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
