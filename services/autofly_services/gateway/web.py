"""The gateway's HTTP side, and who may use it. It has a thread of its own, so it answers however busy the broker is."""

import secrets
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from autofly import keys, link
from autofly_services.gateway import console, dialog
from autofly_services.gateway.broker import Broker
from autofly_services.gateway.fleet import Fleet
from autofly_services.gateway.metrics import Metrics

MAX_BODY = 1 << 14
STUCK_SECONDS = 5.0
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _bearer(file: Path | None) -> Callable[[Request], Awaitable[None]]:
    expected = file and f"Bearer {keys.read_token(file)}".encode()

    async def check(request: Request) -> None:
        if expected and not secrets.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            raise HTTPException(
                HTTPStatus.UNAUTHORIZED, "the token is missing or wrong", {"WWW-Authenticate": "Bearer"}
            )

    return check


async def _own_page(request: Request) -> None:
    """Without a token, only this keeps out another site's page, or one whose name was made to resolve to loopback."""
    origin, own = request.headers.get("Origin"), request.headers.get("Host")
    if not link.is_loopback(request.url.hostname or "") or origin not in (None, f"http://{own}"):
        raise HTTPException(HTTPStatus.FORBIDDEN, "the console takes requests only from its own page")


def application(
    broker: Broker, fleet: Fleet, metrics: Metrics, secrets_folder: Path | None, planner: dialog.Planner | None
) -> FastAPI:
    """Off loopback there is a `secrets_folder`, and then the console and `/metrics` each want their token."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def harden(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        if "Transfer-Encoding" in request.headers or int(request.headers.get("Content-Length", 0)) > MAX_BODY:
            detail = f"a request must state its length, of at most {MAX_BODY} bytes"
            return JSONResponse({"detail": detail}, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        response = await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/metrics", dependencies=[Depends(_bearer(secrets_folder and secrets_folder / keys.METRICS_TOKEN))])
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def alive() -> Response:
        turning = time.monotonic() - fleet.now < STUCK_SECONDS
        return JSONResponse({"alive": turning}, HTTPStatus.OK if turning else HTTPStatus.SERVICE_UNAVAILABLE)

    @app.get("/readyz")
    async def ready() -> Response:
        if pipeline := broker.active:
            return JSONResponse({"ready": True, **pipeline.card.summary()})
        return JSONResponse({"ready": False}, HTTPStatus.SERVICE_UNAVAILABLE)

    admit = _bearer(secrets_folder / keys.CONSOLE_TOKEN) if secrets_folder else _own_page
    for router in (console.api(broker, fleet), dialog.api(planner, metrics)):
        app.include_router(router, prefix="/api", dependencies=[Depends(admit)])
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


@contextmanager
def serving(app: FastAPI, host: str, port: int) -> Iterator[int]:
    """Gives the port."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise link.cannot_listen(host, port, error.errno) from None
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none", lifespan="off", proxy_headers=False))
    with listener:
        threading.Thread(target=server.run, args=([listener.dup()],), daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
