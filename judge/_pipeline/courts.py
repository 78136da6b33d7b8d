"""Chooses where a run's requests go: straight to the judges, into batches, or out to a Ray cluster."""

from __future__ import annotations

from judge._judges.judging import Judging
from judge._pipeline.court import Court
from judge._pipeline.settings import Service


def open_court(judging: Judging, service: Service) -> Court:
    if service.batch and not service.offline:
        from judge._pipeline.batching import BatchCourt

        return BatchCourt(judging, service)
    if service.ray:
        from judge._pipeline.ray.court import RayCourt

        return RayCourt(judging, service)
    return Court(judging, service)
