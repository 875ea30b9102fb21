"""The bridge against a strict stand-in for each fork, written from the forks' own sources and not from our tables."""

import json
import math
import re
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import islice
from types import SimpleNamespace

import msgpack
import pytest

from autofly.control import Action
from autofly.errors import InputError, ServiceError
from autofly.flight import airsim, pilot
from autofly.world.airsim import AirSimWorld
from support.commands import ROOT, result, until

DIALECTS = ["airsim", "colosseum", "cosys"]


class Fork:
    def __init__(self, dialect):
        self.dialect, self.calls, self.pictures, self.touched = dialect, [], [], False
        self.normal = 0, 0, -1
        self.landed_state = 0
        self.has_api_control = False

    def struct(self, **values):
        return list(values.values()) if self.dialect == "colosseum" else dict(reversed(values.items()))

    def vector(self, x=0, y=0, z=0):
        return self.struct(x_val=x, y_val=y, z_val=z)

    def pose(self, *position):
        return self.struct(
            position=self.vector(*position), orientation=self.struct(w_val=0.5**0.5, x_val=0, y_val=0, z_val=0.5**0.5)
        )

    def collision(self, hit):
        zero = self.vector()
        return self.struct(
            has_collided=hit,
            penetration_depth=0,
            time_stamp=0,
            normal=self.vector(*self.normal),
            impact_point=zero,
            position=zero,
            object_name="",
            object_id=0,
        )

    def image(self, requests):
        (request,) = requests
        wanted = self.struct(camera_name="0", image_type=0, pixels_as_float=False, compress=False)
        assert request == (wanted | {"annotation_name": ""} if self.dialect == "cosys" else wanted)
        width, height, channels = self.pictures.pop(0) if self.pictures else (256, 144, 3)
        red = bytes([255, 40, 0, 255] if self.dialect == "cosys" else [0, 40, 255, 255])[:channels]
        response = self.struct(
            image_data_uint8=red * width * height or b"\0",
            image_data_float=[],
            camera_position=self.vector(),
            camera_name="0",
            camera_orientation=None,
            time_stamp=0,
            message="",
            pixels_as_float=False,
            compress=False,
            width=width,
            height=height,
            image_type=0,
        )
        return [response] if channels else []

    def answer(self, method, arguments):
        cosys = self.dialect == "cosys"
        counts = {
            "simGetImages": 3 - cosys,
            "simGetCameraInfo": 3 - cosys,
            "simGetObjectPose": 1 + cosys,
            "moveByVelocityBodyFrame": 7,
        }
        assert len(arguments) == counts.get(method, len(arguments))
        self.calls.append((method, *arguments))
        match method:
            case "getServerVersion":
                return 4 if cosys else 1
            case "listVehicles":
                return ["Drone1", "Drone2"]
            case "simGetImages":
                return self.image(arguments[0])
            case "simGetCameraInfo":
                matrix = [[0, 1 / math.tan(math.radians(40)), 0, 0], [0, 0, -2, 0], [0, 0, 0, 10], [-1, 0, 0, 0]]
                return self.struct(pose=self.pose(), fov=90.0, proj_mat=self.struct(matrix=matrix))
            case "simGetVehiclePose":
                return self.pose(1, 2, -3)
            case "simGetObjectPose":
                return self.pose(*{"AutoFlyGoal": (50, 60, 0), "Drone2": (11, 2, -3)}[arguments[0]])
            case "enableApiControl":
                self.has_api_control = arguments[0]
            case "isApiControlEnabled":
                return self.has_api_control
            case "land":
                time.sleep(0.2)
            case "simGetCollisionInfo":
                hit, self.touched = self.touched, False
                return self.collision(hit)
            case "getMultirotorState":
                zero, turned = self.vector(), self.struct(w_val=0.5**0.5, x_val=0, y_val=0, z_val=0.5**0.5)
                kinematics = self.struct(
                    position=self.vector(1, 2, -3),
                    orientation=turned,
                    linear_velocity=zero,
                    angular_velocity=zero,
                    linear_acceleration=zero,
                    angular_acceleration=zero,
                )
                return self.struct(
                    collision=self.collision(False),
                    kinematics_estimated=kinematics,
                    gps_location=self.struct(latitude=47, longitude=8, altitude=0),
                    timestamp=0,
                    landed_state=self.landed_state,
                    rc_data=None,
                    ready=True,
                    ready_message="",
                    can_arm=True,
                )
        return True

    @contextmanager
    def running(self):
        fork = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                requests = msgpack.Unpacker()
                with suppress(ConnectionError):
                    while data := self.request.recv(1 << 16):
                        requests.feed(data)
                        for _, call, method, arguments in requests:
                            stray = msgpack.packb([1, call + 10**6, None, "another call's reply"])
                            self.request.sendall(stray + msgpack.packb([1, call, None, fork.answer(method, arguments)]))

        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
            server.daemon_threads = True
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            yield f"127.0.0.1:{server.server_address[1]}"
            server.shutdown()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_red_arrives_red_and_empty_pictures_are_dropped(dialect):
    fork = Fork(dialect)
    fork.pictures = [(256, 144, 3), (0, 0, 3), (0, 0, 0), (64, 48, 4)]
    with fork.running() as address, closing(airsim.frames(address, "Drone2")) as frames:
        first, empty, missing, with_alpha = islice(frames, 4)
    assert (empty, missing, first.rgb.shape, with_alpha.rgb.shape) == (None, None, (144, 256, 3), (48, 64, 3))
    assert (first.rgb == (255, 40, 0)).all()
    assert (with_alpha.rgb == (255, 40, 0)).all()
    assert first.fov == pytest.approx(math.radians(80))
    assert fork.calls[-1][2] == "Drone2"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_named_vehicle_takes_off_flies_and_lands(dialect):
    fork = Fork(dialect)
    fork.touched = True  # the ground that it stands on
    with fork.running() as address, closing(airsim.AirSimVehicle(address, "Drone2")) as vehicle:
        vehicle.prepare()
        pose = vehicle.state.odometry
        assert (pose.north, pose.east, pose.altitude, pose.heading) == pytest.approx((1, 2, 3, math.pi / 2))
        assert vehicle.marker() == (40, 60)
        vehicle.send(Action(1.5, math.radians(30), 0.5))
        assert not vehicle.state.collided
        fork.touched = True
        until(lambda: vehicle.state.collided)
        seen = vehicle.state
        assert until(lambda: vehicle.state is not seen and vehicle.state).collided
        vehicle.land()
    asked = [call[0] for call in fork.calls]
    assert asked[asked.index("land") :].count("simGetCollisionInfo") <= 1  # one may have been on its way
    flown = [
        call
        for call in fork.calls
        if call[0] in ("enableApiControl", "armDisarm", "takeoff", "moveByVelocityBodyFrame", "land")
    ]
    assert [call[0] for call in flown[:5]] == [
        "enableApiControl",
        "armDisarm",
        "takeoff",
        "moveByVelocityBodyFrame",
        "land",
    ]
    assert {call[-1] for call in flown} == {"Drone2"}
    assert flown[3][4] > 2 * pilot.PERIOD  # a command outlasts one that is late, so the flight is smooth
    assert flown[3][1:7] == (1.5, 0, -0.5, 0.15, 0, fork.struct(is_rate=True, yaw_or_rate=pytest.approx(30)))


@pytest.mark.parametrize("method", ["getServerVersion", "simGetCameraInfo", "simGetImages", "getMultirotorState"])
@pytest.mark.parametrize("reply", [None, "text", [{}], [[1]]])
def test_a_reply_of_another_shape_is_the_simulators_fault(method, reply):
    fork = Fork("airsim")
    proper = fork.answer
    fork.answer = lambda asked, arguments: reply if asked == method else proper(asked, arguments)

    def connect(address):
        airsim.AirSimVehicle(address, "Drone2").close()
        with closing(airsim.frames(address, "Drone2")) as frames:
            next(frames)

    with fork.running() as address, pytest.raises(ServiceError, match="not as AirSim"):
        connect(address)


def test_one_brief_touch_ends_the_mission_and_empty_pictures_are_counted(solo):
    fork = Fork("airsim")
    fork.pictures = [(256, 144, 3), (0, 0, 3), (0, 0, 0)]
    with fork.running() as address, ThreadPoolExecutor(1) as beside:
        flown = beside.submit(
            result, "fly", "the tent", "--airsim", address, f"--server=tcp://127.0.0.1:{solo['drones']}"
        )
        until(lambda: sum(call[0] == "moveByVelocityBodyFrame" for call in fork.calls) > 20, 30)
        fork.touched = True
        assert (flown.result()["outcome"], flown.result()["drops"]["empty_picture"]) == ("collision", 2)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_person_may_touch_the_ground_but_not_a_wall(dialect):
    fork = Fork(dialect)
    with fork.running() as address, closing(airsim.AirSimVehicle(address)) as vehicle:
        vehicle.watch()
        for _ in range(2):  # the second is read after the first is in the state
            fork.touched = True
            until(lambda: not fork.touched)
        assert not vehicle.state.collided
        fork.normal, fork.touched = (-1, 0, 0), True
        until(lambda: vehicle.state.collided)


def test_a_recording_that_hits_a_wall_ends_as_a_collision(tmp_path):
    fork = Fork("airsim")
    fork.pictures, fork.normal = [(256, 144, 3)] * 1000, (0, 1, 0)
    with fork.running() as address, ThreadPoolExecutor(1) as beside:
        options = "--camera=airsim", "--vehicle=airsim", f"--airsim={address}", f"--log={tmp_path / 'hit.mcap'}"
        recorded = beside.submit(result, "record", "the tent", *options)
        until(lambda: len(fork.pictures) < 995, 30)
        fork.touched = True
        assert recorded.result()["outcome"] == "collision"


@pytest.mark.parametrize("has_api_control", [True, False])
def test_taking_control_in_flight_does_not_cut_the_throttle(has_api_control):
    fork = Fork("airsim")
    fork.landed_state = 1
    fork.has_api_control = has_api_control
    with fork.running() as address, closing(airsim.AirSimVehicle(address)) as vehicle:
        vehicle.prepare()
        methods = [
            call[0] for call in fork.calls if call[0] in ("enableApiControl", "moveByVelocityBodyFrame", "takeoff")
        ]
    assert methods == ([] if has_api_control else ["enableApiControl", "moveByVelocityBodyFrame"])


@pytest.mark.parametrize(
    ("mesh_names", "expected"),
    [
        (["SM_Sedan_0_Car", "SM_Sedan_0_Car_2", "SM_Cart_0_Cart"], "SM_Sedan_0_Car"),
        (["SM_Sedan_0_Car_17", "SM_Sedan_0_Car_2_18", "SM_Cart_0_Cart_19"], "SM_Sedan_0_Car_17"),
    ],
    ids=["Cosys-AirSim 3.3", "Cosys-AirSim 3.4"],
)
def test_cosys_segments_only_the_target_actor(mesh_names, expected):
    segmented = []

    def segment_meshes(_method, pattern, *_, **__):
        segmented.extend(matches := [name for name in mesh_names if re.fullmatch(pattern, name)])
        return bool(matches)

    world = AirSimWorld.__new__(AirSimWorld)
    world._sim = SimpleNamespace(dialect="cosys", call=segment_meshes)
    world._actor = "Car"
    world._segment_target()
    assert segmented == [expected]


def test_settings_version_meets_the_minimum_of_cosys():
    assert json.loads((ROOT / "deploy/settings.json").read_text())["SettingsVersion"] >= 2


def test_stop_command_does_not_take_off():
    fork = Fork("airsim")
    with fork.running() as address:
        assert result("fly", "do not move", "--airsim", address, "--checkpoint", "nano")["outcome"] == "stopped"
    assert not {call[0] for call in fork.calls} & {"armDisarm", "takeoff", "moveByVelocityBodyFrame"}


def test_an_unknown_vehicle_is_refused_with_the_known_ones():
    with Fork("airsim").running() as address, pytest.raises(InputError, match="Drone1, Drone2"):
        airsim.AirSimVehicle(address, "Drone3")
