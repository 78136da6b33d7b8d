"""The built-in measures and protocols, as `judge rubrics NAME` describes them."""

from collections.abc import Iterator

from writing import table

import judge
from judge._json import Json
from judge._rubric import built_in_rubrics
from judge._scorers.registry import built_in_names

FACTS = {
    "needs": "Needs",
    "uses": "Also reads",
    "options": "Options",
    "metrics": "Metrics",
    "scale": "Scale",
    "votes": "Votes",
    "images": "Images",
    "if empty": "An empty response",
    "orders": "Orders",
    "paper": "Paper",
    "judge": "The paper's judge",
    "official": "In the official figure",
    "source": "Official files",
    "licence": "Their licence",
    "data": "You bring",
}
NAMES = ("needs", "uses", "options", "metrics", "judge")


def page() -> Iterator[str]:
    yield "# Measures and protocols"
    yield (
        "`-r` takes each of these names, with options after commas, as in `-r h-score,votes=3`. "
        "[Measures](../topics/measures.md) helps you to choose, and `judge rubrics NAME` shows exactly what is sent."
    )
    groups: dict[str, list[Json]] = {"Rubrics for a judge": [], "Protocols": [], "Measures with no judge": []}
    rubrics, protocols, others = groups.values()
    for name in built_in_names():
        [row] = judge.rubrics(name).rows
        group = others if name not in built_in_rubrics() else protocols if row.get("paper") else rubrics
        group.append({**row, "name": name})
    for title, rows in groups.items():
        yield f"## {title}"
        yield table(["Name", "Measures"], ([f"[`{r['name']}`](#{r['name']})", _about(r)] for r in rows))
        for row in rows:
            yield from (f"### {row['name']}", _about(row))
            yield "\n".join(
                f"- {label}: {_fact(key, row[key])}" for key, label in FACTS.items() if row.get(key)
            )


def _about(row: Json) -> str:
    return f"{row['about'].removesuffix('.')}."


def _fact(key: str, text: str) -> str:
    if key in NAMES:
        return ", ".join(" or ".join(f"`{name}`" for name in part.split(" or ")) for part in text.split(", "))
    return "; ".join(line.strip() for line in text.splitlines())
