"""What people write by hand: the SDK as it comes, a semaphore, `jsonschema.validate` and diskcache."""

import asyncio
import hashlib
import json

import diskcache
import jsonschema
import openai
import task


async def grade(record, client, slots, cache):
    request = task.request(record)
    key = hashlib.sha256(json.dumps(request).encode()).hexdigest()
    if (verdict := cache.get(key)) is None:
        try:
            async with slots:
                completion = await client.chat.completions.create(**request)
            verdict = json.loads(completion.choices[0].message.content)
            jsonschema.validate(verdict, task.SCHEMA)
        except (openai.APIError, ValueError, jsonschema.ValidationError):
            return record["id"], None
        cache.set(key, verdict)
    return record["id"], verdict["score"]


async def main(records, url, concurrency):
    slots, cache = asyncio.Semaphore(concurrency), diskcache.Cache("cache")
    async with openai.AsyncOpenAI(base_url=url) as client:
        return dict(await asyncio.gather(*(grade(record, client, slots, cache) for record in records)))


task.save(asyncio.run(main(*task.arguments())))
