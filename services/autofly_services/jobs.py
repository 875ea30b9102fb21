"""Work spread over a Ray cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from autofly.errors import AutoFlyError, ServiceError, describe
from autofly_services import cluster


def _spread(function: Callable[[int], Any], items: Sequence[int]) -> Iterator[Any]:
    """In order. Only a few results wait at a time, and a task whose machine is lost runs again elsewhere."""
    import ray

    def result(reference: Any) -> Any:
        try:
            return ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, AutoFlyError) else error from None

    task: Any = ray.remote(lambda item: function(item))
    running = deque[Any]()
    for item in items:
        running.append(task.remote(item))
        if len(running) > 3 * ray.cluster_resources().get("CPU", 1):
            yield result(running.popleft())
    yield from map(result, running)


@contextmanager
def on_ray(address: str, cpus: int) -> Iterator[Callable[[Callable[[int], Any], Sequence[int]], Iterator[Any]]]:
    """`local` starts a private cluster on this machine. Any other address is a cluster of the user's."""
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(cluster.private(cpus))
        else:
            import ray

            try:
                stack.enter_context(ray.init(address, log_to_driver=False))
            except (ConnectionError, ValueError) as error:
                raise ServiceError(f"no Ray cluster at {address}: {describe(error):.200}") from None
        yield _spread
