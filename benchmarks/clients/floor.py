"""The floor: the least that the SDK can do. aiohttp and `client.post`, with no cache and no validation."""

import asyncio
import json

import openai
import task


async def main(records, url, concurrency):
    scores, waiting = {}, iter(records)

    async def work(client):
        for record in waiting:
            try:
                data = await client.post("/chat/completions", body=task.request(record), cast_to=bytes)
            except openai.APIError:
                scores[record["id"]] = None
            else:
                text = json.loads(data)["choices"][0]["message"]["content"]
                scores[record["id"]] = json.loads(text)["score"]

    async with openai.AsyncOpenAI(base_url=url, http_client=openai.DefaultAioHttpClient()) as client:
        await asyncio.gather(*(work(client) for _ in range(concurrency)))
    return scores


task.save(asyncio.run(main(*task.arguments())))
