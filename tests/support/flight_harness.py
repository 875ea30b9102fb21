"""A pilot, a camera process, a gateway and a test autopilot, on real sockets."""

import math
import socket
import threading
from contextlib import closing

from autofly import Client
from autofly.flight.camera import CameraProcess
from autofly.flight.lookout import Lookout
from autofly.flight.mavlink import MavlinkVehicle
from autofly.flight.pilot import Pilot
from autofly.flight.safety import Limits
from autofly.processes import Child
from support.autopilot import Autopilot
from support.commands import free_port, until
from support.stand_ins import Model, Relay


class FlightHarness:
    def __init__(
        self, stack, switch, firmware="px4", camera="", simulator=None, rate=math.inf, airframe=None, limits=None
    ):
        self.stack, self.switch, self.model, self.said = stack, switch, Model(), []
        self.ports, port = {"port": free_port(), "replica_port": free_port()}, free_port(socket.SOCK_DGRAM)
        switch.write_text(camera)
        self.start_gateway()
        stack.enter_context(self.model.replicas(self.ports["replica_port"]))
        self.relay = stack.enter_context(closing(Relay(self.ports["port"], rate)))
        self.autopilot = stack.enter_context(Autopilot(firmware, port, simulator, airframe=airframe))
        self.vehicle = vehicle = stack.enter_context(closing(MavlinkVehicle(f"udpin:127.0.0.1:{port}")))
        self.camera = stack.enter_context(closing(CameraProcess("support.cameras:scripted", live=True, switch=switch)))
        self.client = client = stack.enter_context(Client(f"tcp://127.0.0.1:{self.relay.port}"))
        self.lookout = Lookout(self.camera, client, vehicle, "go", None)
        self.pilot = Pilot(self.lookout, vehicle, limits or Limits(), say=self.said.append)
        self.thread = threading.Thread(target=lambda: setattr(self, "report", self.pilot.fly()))
        self.thread.start()
        stack.callback(self.stop)
        until(lambda: self.lookout.frames > 15 and vehicle.objection() is None, 30)

    def start_gateway(self):
        self.gateway = self.stack.enter_context(Child("autofly_services.gateway.server:serve", **self.ports))
        self.gateway.ready(30)

    def go(self):
        self.pilot.tell("go")
        until(self.moving)
        return self

    def moving(self):
        return self.autopilot.mode == "outside" and self.autopilot.setpoints[-1][1].forward > 1.4

    def since(self, start):
        return [setpoint for at, setpoint in self.autopilot.setpoints if at > start]

    def stop(self):
        self.pilot.tell("stop")
        self.thread.join()
