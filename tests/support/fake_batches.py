"""The Files and Batches APIs, on top of a FakeEndpoint's answers."""

import inspect
import json

from aiohttp import web
from fake_endpoint import error


class FakeBatches:
    """`ending(lines)` gives a batch's final status and how many of its lines get an answer."""

    def __init__(self, serve, answer=3):
        self.files, self.batches, self.sizes = {}, [], []
        self.ending = lambda lines: ("completed", len(lines))
        self.running, self.deleted = False, set()
        self.on_create = lambda: None
        self.trouble = lambda request: None
        """May give a response in the place of the real one, or be async and hold that back."""
        routes = [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._download),
            web.get("/v1/files/{id}", self._file),
            web.delete("/v1/files/{id}", self._delete),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._state),
        ]
        self.server = serve(
            answer, routes=[web.route(r.method, r.path, self._troubled(r.handler)) for r in routes]
        )
        self.flags = ["--batch", *self.server.flags]

    @property
    def live(self):
        return [call for call in self.server.calls if call.request.path.endswith("completions")]

    def _troubled(self, handler):
        async def handle(request):
            response = self.trouble(request)
            if inspect.isawaitable(response):
                response = await response
            return await handler(request) if response is None else response

        return handle

    def _keep(self, data):
        self.files[name := f"file-{len(self.files)}"] = data
        return name

    async def _upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch"
        return web.json_response({"id": self._keep(form["file"].file.read())})

    async def _file(self, request):
        return web.json_response({"id": request.match_info["id"], "status": "processed"})

    async def _delete(self, request):
        self.deleted.add(request.match_info["id"])
        return web.json_response({"deleted": True})

    async def _download(self, request):
        data = self.files[request.match_info["id"]]
        return error(404) if data is None else web.Response(body=data)

    async def _create(self, request):
        asked = await request.json()
        lines = [json.loads(line) for line in self.files[asked["input_file_id"]].splitlines()]
        assert len({line["custom_id"] for line in lines}) == len(lines)
        assert len({line["body"]["model"] for line in lines}) == 1
        status, answered = self.ending(lines)
        good, bad = [], []
        for place, line in reversed(list(enumerate(lines))):
            row = {"custom_id": line["custom_id"], "response": None, "error": {"code": "batch_expired"}}
            if place < answered:
                response = await self.server.respond(line["body"], request)
                row |= {
                    "response": {"status_code": response.status, "body": json.loads(response.body)},
                    "error": None,
                }
            (good if place < answered and response.status == 200 else bad).append(json.dumps(row))
        files = {
            name: self._keep("\n".join(rows).encode())
            for name, rows in (("output_file_id", good), ("error_file_id", bad))
            if rows
        }
        errors = {"data": [{"code": status, "message": "Too much."}]}
        ended = {"status": "failed", "errors": errors} if "_" in status else {"status": status, **files}
        self.batches.append({"id": f"batch_{len(self.batches)}", **asked, **ended})
        self.sizes.append(len(lines))
        replaced = self.on_create()
        return web.json_response(self.batches[-1]) if replaced is None else replaced

    async def _list(self, request):
        return web.json_response({"data": self.batches[::-1], "has_more": False})

    async def _state(self, request):
        for batch in self.batches:
            if batch["id"] == request.match_info["id"]:
                return web.json_response(
                    {"id": batch["id"], "status": "in_progress"} if self.running else batch
                )
        return error(404)
