"""The console's API: what each drone sees and does, and orders to its pilot."""

import asyncio
import time
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from autofly import images, observation, wire
from autofly.errors import InputError
from autofly.flow import STAGES
from autofly.instructions import is_stop_command
from autofly_services.gateway.broker import Broker
from autofly_services.gateway.fleet import ORDER_SECONDS, Drone, Fleet

PICTURED = 12
"""The most drones whose pictures one request gets."""


class Instruction(BaseModel):
    text: str


def _shown(client: str, drone: Drone, pictured: bool) -> dict[str, Any]:
    now, frame, telemetry = time.monotonic(), drone.frame, drone.telemetry
    shown: dict[str, Any] = {"id": client, "silent": now - drone.heard, "pilot": None, "frame": None}
    if telemetry:
        shown["pilot"] = {
            key: getattr(telemetry, key) for key in ("name", "mode", "message", "setpoint", "offers_tour")
        }
        shown["pilot"] |= {"age": max(telemetry.ages, default=None), "rules": sorted(telemetry.interventions)}
    if frame and drone.frames_in_mission > 1:
        instruction, guidance, pose = observation.unpack(frame.arrays)
        shown["frame"] = {
            "number": frame.ticket.frame,
            "age": now - drone.answered,
            "instruction": instruction,
            "action": vars(observation.unpack_action(frame.arrays["action"])),
            "seconds": frame.seconds | {"gateway": drone.answered - frame.arrived},
            "pose": pose and vars(pose),
            "goal": pose.point_at(guidance.bearing, guidance.distance)
            if pose and guidance and guidance.distance
            else None,
            "trail": list(drone.trail.copy()),
            "camera": images.data_url(frame.arrays["image"]) if pictured else None,
            "depth": images.data_url(images.heat(frame.arrays["depth"])) if pictured else None,
        }
    return shown


def api(broker: Broker, fleet: Fleet) -> APIRouter:
    router = APIRouter()

    @router.get("/fleet")
    async def watch(pictures: str = "") -> dict[str, Any]:
        """`pictures` holds the ids of the drones whose pictures are wanted, between commas."""
        pipeline, wanted = broker.active, pictures.split(",")[:PICTURED]
        return {
            "checkpoint": pipeline and pipeline.card.checkpoint,
            "replicas": pipeline and {stage: pipeline.count(stage) for stage in STAGES},
            "drones": [_shown(id_, drone, id_ in wanted) for id_, drone in fleet.drones.copy().items() if drone.flying],
        }

    async def ordered(client: str, what: str, **details: object) -> wire.Acknowledgement:
        drone = fleet.drones.get(client)
        if drone is None or drone.telemetry is None:
            raise HTTPException(HTTPStatus.NOT_FOUND, "no pilot of that id is connected")
        if (order := fleet.order(drone, what, **details)) is None:
            raise HTTPException(HTTPStatus.CONFLICT, "the pilot has not yet acknowledged the stop")
        deadline = time.monotonic() + ORDER_SECONDS
        while time.monotonic() < deadline:
            if (answer := drone.telemetry.acknowledgement) and answer.order == order.id:
                return answer
            await asyncio.sleep(0.01)
        still = "; the stop is still being sent" if what == "stop" else ""
        raise HTTPException(HTTPStatus.GATEWAY_TIMEOUT, f"the pilot has not answered{still}")

    @router.post("/drones/{client}/stop")
    async def stop(client: str) -> wire.Acknowledgement:
        return await ordered(client, "stop")

    @router.post("/drones/{client}/tour")
    async def tour(client: str) -> wire.Acknowledgement:
        return await ordered(client, "tour")

    @router.post("/drones/{client}/instruction")
    async def instruct(client: str, instruction: Instruction) -> wire.Acknowledgement:
        if is_stop_command(instruction.text):  # unlike an instruction, a stop is resent until it is acknowledged
            return await ordered(client, "stop")
        try:
            observation.check_instruction(instruction.text)
        except InputError as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, str(error)) from None
        return await ordered(client, "instruct", text=wire.sendable(instruction.text))

    @router.post("/drones/{client}/destination")
    async def send(client: str, destination: wire.Destination) -> wire.Acknowledgement:
        description = destination.description and wire.sendable(destination.description)
        return await ordered(client, "destination", destination=replace(destination, description=description))

    return router
