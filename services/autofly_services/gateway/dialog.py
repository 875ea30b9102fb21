"""The console's way to the dialog deployment."""

import http.client
import json
from contextlib import closing
from http import HTTPStatus
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException

from autofly_services.gateway.metrics import Metrics

PATIENCE_SECONDS = 900


class Planner(NamedTuple):
    """On loopback."""

    port: int
    token: str


def api(planner: Planner | None, metrics: Metrics) -> APIRouter:
    router = APIRouter()

    def forwarded(method: str, body: str | None = None) -> dict[str, Any]:
        if not planner:
            raise HTTPException(HTTPStatus.NOT_FOUND, "there is no map; start the server with `autofly up --map FILE`")
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", planner.port, PATIENCE_SECONDS)) as connection:
                connection.request(method, "/dialog", body, {"Authorization": f"Bearer {planner.token}"})
                response = connection.getresponse()
                reply: dict[str, Any] = json.load(response)
        except OSError, ValueError, http.client.HTTPException:
            raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "the planner is starting, or busy") from None
        if response.status != HTTPStatus.OK:
            raise HTTPException(response.status, reply["detail"])
        return reply

    @router.get("/dialog")
    def overview() -> dict[str, Any]:
        return forwarded("GET")

    @router.post("/dialog")
    def say(said: dict[str, Any]) -> dict[str, Any]:
        try:
            reply = forwarded("POST", json.dumps(said))
        except HTTPException:
            metrics.count_turn("error", {})
            raise
        metrics.count_turn(reply["status"], reply["seconds"])
        return reply

    return router
