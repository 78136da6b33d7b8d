"""What a run's judges cost for 1,000 records, whether the run paid for their replies or found them cached."""

from __future__ import annotations

import re
from functools import cached_property

from judge._core import InputError, Measure
from judge._json import Json
from judge._models.layers.budget import Ledger, account_name
from judge._models.prices import BATCH, Price
from judge._runs import StoredRun
from judge._runs.spec import RunSpec
from judge._runs.writer import MANIFEST, REPLIES
from judge._stats.intervals import steady


def _noted_prices(stored: StoredRun) -> dict[str, Price]:
    try:
        noted = stored.manifest.get("cost", {}).get("prices", {})
        return {account: Price(**price) for account, price in noted.items() if price}
    except (TypeError, AttributeError):
        raise InputError(f"{stored.folder / MANIFEST}: its `cost` is damaged. Restore it.") from None


def given_prices(stored: StoredRun) -> dict[str, Price]:
    """For each model, the price that the user gave the run, before any discount for batches."""
    found = {}
    for account, price in _noted_prices(stored).items():
        model = re.sub(r" \([^()]*\)$", "", account)  # without its tier
        for times in (1, 2):
            given = Price.given(times * price.input, times * price.output)
            if price == (given if times == 1 else given.halved()):
                found[model] = given
    return found


class Costs:
    """From the tokens of the replies in the run's folder, at the prices that the run noted."""

    def __init__(self, stored: StoredRun, spec: RunSpec) -> None:
        self._stored, self._spec = stored, spec
        self._askers = [scorer for scorer in spec.scorers if scorer.asks_judge]

    @cached_property
    def _books(self) -> tuple[Ledger, dict[str, int]]:
        """Each reply once, and for each model the records that failed with no answer from it, and so cost nothing."""
        prices = _noted_prices(self._stored)
        ledger, seen = Ledger(lambda model, tier: prices.get(account_name(model, tier))), set()
        unanswered = {model.label: 0 for model in self._spec.judges.everyone}
        keys = [key for scorer in self._askers for key in scorer.keys]
        for result, replies in self._stored.with_replies():
            for key, reply in replies.items():
                if hash(key) not in seen:
                    seen.add(hash(key))
                    ledger.add(reply, cached=False)
            answering = {reply.model for reply in replies.values() if reply.error is None}
            for model in unanswered.keys() - answering:
                scores = (result["scores"][key] for key in keys)
                unanswered[model] += any(
                    s.get("judges", {}).get(model, s)["status"] == "failed" for s in scores
                )
        return ledger, unanswered

    def of(self, measure: Measure) -> Json:
        """A row's `model`, its `cost_per_1000` in dollars, and a `cost_note` on what that covers or lacks."""
        scorer = next(scorer for scorer in self._spec.scorers if measure.rubric in scorer.keys)
        model = scorer.model
        if scorer.asks_judge or (scorer.after and self._askers):
            model = measure.judge or "+".join(judge.label for judge in self._spec.judges.models)
            cost, note = self._of_judges(measure.judge)
        elif scorer.copies_scores or scorer.is_users_code:
            cost, note = None, "the run does not know what these scores cost"
        else:
            cost, note = 0.0, None
        return {"model": model, "cost_per_1000": cost, "cost_note": note}

    def _of_judges(self, only: str | None) -> tuple[float | None, str | None]:
        try:
            (ledger, unanswered), total = self._books, 0.0
        except InputError:  # agreement needs no replies
            return None, f"the run's {REPLIES} or its prices are missing or damaged"
        accounts = [a for a in ledger.paid if a[0] in ([only] if only else unanswered)]
        if not accounts:
            return None, "the run holds no reply of this judge"
        for account in accounts:
            if ledger.price_of(*account) is None:
                # Not `arg`: the note is in the rows, which are the same from the shell and from Python.
                return None, "the run has no price; run it again with --price IN,OUT, from the cache"
            if (dollars := ledger.dollars({account: ledger.paid[account]})) is None:
                return None, "the server did not report the tokens of every reply"
            total += dollars / (self._stored.manifest["records"] - unanswered[account[0]])
        notes = ["it covers all the measures of its run"] * (len(self._askers) > 1)
        notes += ["it is at the price of batches"] * any(tier == BATCH for _, tier in accounts)
        return steady(1000 * total), ", and ".join(notes) or None
