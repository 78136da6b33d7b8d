"""What the replies say of the models behind them, for the signature."""

from __future__ import annotations

from collections import defaultdict

from judge._core import Reply


class ServedModels:
    def __init__(self) -> None:
        self._seen: defaultdict[str, set[tuple[str | None, str | None]]] = defaultdict(set)

    def add(self, reply: Reply) -> None:
        if reply.error is None:
            self._seen[reply.model].add((reply.served_by, reply.dropped))

    def extend(self, other: ServedModels) -> None:
        for model, seen in other._seen.items():
            self._seen[model] |= seen

    def notes(self) -> dict[str, list[str]]:
        """For each model: the names under which it answered, and the settings that it refused."""
        return {
            model: sorted({name for name, _ in seen if name})
            + sorted({f"without {dropped}" for _, dropped in seen if dropped})
            for model, seen in sorted(self._seen.items())
        }
