"""Finds the keys that have a term, as the index of a book finds pages."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class TermIndex(Generic[K]):
    def __init__(self) -> None:
        self.terms_by_key: dict[K, tuple[Hashable, ...]] = {}
        self._keys_by_term: dict[Hashable, set[K]] = {}

    @property
    def terms(self) -> Iterable[Any]:
        return self._keys_by_term.keys()

    def having(self, terms: Iterable[Hashable]) -> set[K]:
        """The keys with any of them."""
        return {key for term in terms for key in self._keys_by_term.get(term, ())}

    def put(self, key: K, terms: tuple[Hashable, ...] | None) -> None:
        """In place of those that it had."""
        for term in set(self.terms_by_key.pop(key, ())):
            self._keys_by_term[term].remove(key)
            if not self._keys_by_term[term]:
                del self._keys_by_term[term]
        if terms:
            self.terms_by_key[key] = terms
            for term in terms:
                self._keys_by_term.setdefault(term, set()).add(key)

    def update(self, changes: Mapping[K, tuple[Hashable, ...] | None]) -> None:
        for key, terms in changes.items():
            self.put(key, terms)
