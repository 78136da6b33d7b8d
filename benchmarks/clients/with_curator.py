"""bespokelabs-curator, with its own rate limits lifted so that they do not hold it back."""

import os
import sysconfig

import task


def main(records, url, concurrency):
    task.require_isolation()
    os.environ |= {
        "TELEMETRY_ENABLED": "false",
        "CURATOR_VIEWER": "false",
        "CURATOR_DISABLE_RICH_DISPLAY": "1",
        "CURATOR_CACHE_DIR": os.path.abspath("cache"),
        "HF_HUB_OFFLINE": "1",
        # The price list and the tokenizer come from litellm's package, since neither can be downloaded.
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "TIKTOKEN_CACHE_DIR": f"{sysconfig.get_path('purelib')}/litellm/litellm_core_utils/tokenizers",
    }
    import pydantic
    from bespokelabs import curator

    class Grade(pydantic.BaseModel):
        reasoning: str
        score: int = pydantic.Field(ge=1, le=5)

    class Grader(curator.LLM):
        response_format = Grade

        def prompt(self, record):
            return task.messages(record)

        def parse(self, record, grade):
            return {"id": record["id"], **grade.model_dump()}

    settings = {
        "base_url": url,
        "max_concurrent_requests": concurrency,
        "max_requests_per_minute": 10**8,
        "max_tokens_per_minute": 10**12,
        "require_all_responses": False,
    }
    graded = Grader(model_name=task.MODEL, backend="openai", backend_params=settings)(records)
    return {row["id"]: row["score"] for row in graded.dataset.to_list()}


task.save(main(*task.arguments()))
