"""How an estimator's fitted state is protected, and handed to ``save`` and ``load``."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Storable:
    """An estimator whose attributes that end in ``_`` are plain data and arrays."""

    def _dump(self) -> dict[str, Any]:
        """Return what was learned, as plain data and arrays."""
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _restore(self, learned: dict[str, Any]) -> None:
        """Take back what ``_dump`` gave."""
        self.__dict__.update(learned)


@contextmanager
def restored_on_error(estimator: Any) -> Iterator[None]:
    """Leave ``estimator`` as it was if a fit fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
