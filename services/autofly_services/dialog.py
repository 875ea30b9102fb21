"""The dialog planner as a Ray Serve deployment. The gateway calls it over HTTP, and counts its stages' times."""

import os
import secrets
from http import HTTPStatus
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, ValidationError
from ray import serve
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse

from autofly import images
from autofly.dialog import conversation
from autofly.dialog.setup import Setup
from autofly.errors import AutoFlyError, InputError, describe, explain


class Said(BaseModel):
    dialog: conversation.Dialog
    text: str


def _shown(picture: Image.Image) -> str:
    return images.data_url(np.array(picture.convert("RGB")))


class Planner:
    def __init__(self, setup: Setup) -> None:
        os.nice(10)  # a search may wait, and a drone's frame may not
        self._bearer = f"Bearer {os.environ['AUTOFLY_DIALOG_TOKEN']}".encode()
        ground = setup.open_map()
        assert ground
        self._navigator, whole = setup.navigator(ground), ground.whole
        corners = [ground.plane.place(corner) for corner in whole.corners]
        self._overview = {"picture": _shown(ground.render(whole, 900)), "corners": corners}

    def _answer(self, said: Said) -> dict[str, Any]:
        reply = conversation.answer(self._navigator, said.dialog, said.text)
        drawn = {"geojson": reply.geojson(), "picture": _shown(reply.picture())}
        return reply.summary() | drawn | {"dialog": reply.dialog.model_dump()}

    async def __call__(self, request: Request) -> JSONResponse:
        if not secrets.compare_digest(request.headers.get("Authorization", "").encode(), self._bearer):
            return JSONResponse({"detail": "ask through the gateway"}, HTTPStatus.UNAUTHORIZED)
        if request.method == "GET":
            return JSONResponse(self._overview)
        try:
            return JSONResponse(await run_in_threadpool(self._answer, Said.model_validate_json(await request.body())))
        except ValidationError as error:
            return JSONResponse({"detail": explain(error)}, HTTPStatus.BAD_REQUEST)
        except AutoFlyError as error:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.BAD_GATEWAY
            return JSONResponse({"detail": describe(error)}, status)


def application(args: dict[str, Any]) -> serve.Application:
    """`args` are a `Setup`'s."""
    deployment = serve.deployment(
        name="dialog", max_ongoing_requests=1, max_queued_requests=4, ray_actor_options={"num_cpus": 0}
    )
    app: serve.Application = deployment(Planner).bind(Setup.model_validate(args))
    return app
