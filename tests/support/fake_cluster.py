"""Ray's actors as workers in this process, which get and give only bytes."""

import asyncio
import pickle

from judge._engine.ray.cluster import Unfit
from judge._engine.ray.link import WorkerDied
from judge._engine.ray.worker import Worker


class FakeActor:
    def __init__(self, job, exit, is_fit):
        self._is_fit = is_fit
        self._job, self._exit, self.starts = pickle.dumps(job), exit, 0

    async def start(self):
        if not self._is_fit:
            raise Unfit("The node old has no judge.")
        self._worker, self._loop = Worker(pickle.loads(self._job), "here"), asyncio.get_running_loop()
        self._exit.push_async_callback(self._worker.close)
        self._dying = None
        self.starts += 1

    async def exchange(self, bundle):
        answer = None if self._dying else await self._worker.link.exchange(bundle)
        if self._dying:
            raise WorkerDied
        return answer

    def kill(self):
        """From any thread."""
        self._dying = self._dying or asyncio.run_coroutine_threadsafe(self._worker.close(), self._loop)


class FakeCluster:
    """In the place of the class `Cluster`."""

    size, gpus, unfit = 3, 0, 0

    def __call__(self, config, loads_model, exit):
        self._exit, self.loads_model = exit, loads_model
        return self

    async def wait_for_room(self):
        pass

    def actors(self, job):
        self.hired = [FakeActor(job, self._exit, number >= self.unfit) for number in range(self.size)]
        return self.hired
