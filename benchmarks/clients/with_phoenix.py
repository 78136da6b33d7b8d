"""arize-phoenix-evals, as a classifier with five labels, and with its starting rate limit lifted."""

import asyncio
import json
import os

import task


def score_in(cell):
    if isinstance(cell, str):
        cell = json.loads(cell)
    return cell["score"] if isinstance(cell, dict) else None


def main(records, url, concurrency):
    task.require_isolation()
    os.environ |= {"PHOENIX_TELEMETRY_ENABLED": "false", "OTEL_SDK_DISABLED": "true"}
    import pandas
    from phoenix import evals

    model = evals.LLM(
        provider="openai",
        client="openai",
        model=task.MODEL,
        base_url=url,
        initial_per_second_request_rate=10**5,
    )
    prompt = [{"role": "system", "content": task.RUBRIC}, {"role": "user", "content": task.MATERIAL}]
    grader = evals.create_classifier("grade", prompt, model, {str(n): n for n in range(1, 6)})
    grading = evals.async_evaluate_dataframe(
        pandas.DataFrame(records), [grader], concurrency=concurrency, exit_on_error=False, hide_tqdm_bar=True
    )
    frame = asyncio.run(grading)
    return dict(zip(frame["id"], map(score_in, frame["grade_score"]), strict=True))


task.save(main(*task.arguments()))
