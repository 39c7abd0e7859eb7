"""Exercises on identification: a worksheet for each student, worked solutions, and marking.

>>> from symident import teach
>>> sheet = teach.worksheet("s001", seed="autumn", topics="mechanism", difficulty="easy")
>>> sheet.grade(sheet.template(solved=True)).score
2
"""

import lazy_loader

# Only rosters need pandas, so each name in the stub loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
