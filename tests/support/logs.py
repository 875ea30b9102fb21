"""Flight logs as `autofly record` writes them: pictures and odometry, and no more."""

from contextlib import closing

from autofly.control import CONTROL_PERIOD
from autofly.flight.log import FlightLog
from autofly.images import Camera
from autofly.world.expert import Expert

CAMERA = Camera(256, 144)


def flown_by_hand(world, path):
    """The expert stands in for the person. Says whether it arrived, and keeps the log only then."""
    person = Expert()
    with closing(FlightLog(path, world.task.instruction, "person")) as log:
        frame, standing = 0, 0
        while not world.failed and standing < 4:
            view, pose, frame = world.view(CAMERA), world.odometry, frame + 1
            log.add("/state", pose.time, **vars(pose))
            log.add("/observation", pose.time, frame=frame, mission=1, captured=pose.time, fov=CAMERA.fov, **vars(pose))
            log.add("/camera", pose.time, frame=frame, rgb=view.rgb)
            action = person.advise(world, view).action
            standing += action.ends_mission
            world.fly(action, CONTROL_PERIOD)
        log.add("/event", world.odometry.time, text="outcome: stopped")
    if not (arrived := world.score(True).stop_success):
        path.unlink()
    return arrived
