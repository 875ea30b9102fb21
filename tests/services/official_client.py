"""Runs in the official `airsim` package's own environment, and prints what it saw."""

import json
import sys
from pathlib import Path

import airsim
import numpy as np

client = airsim.MultirotorClient("127.0.0.1", int(sys.argv[1]), timeout_value=30)
client.confirmConnection()
client.enableApiControl(True)
client.armDisarm(True)


def pose():
    state = client.getMultirotorState()
    position, orientation = state.kinematics_estimated.position, state.kinematics_estimated.orientation
    return [
        position.x_val,
        position.y_val,
        position.z_val,
        airsim.to_eularian_angles(orientation)[2],
        state.landed_state,
    ]


seen = {"start": pose()}
client.takeoffAsync().join()
seen["airborne"] = pose()
client.moveByVelocityBodyFrameAsync(1, 0, -0.4, 1.5).join()
seen["ahead"] = pose()
client.moveByVelocityBodyFrameAsync(0, 0, 0, 1.5, yaw_mode=airsim.YawMode(True, 30)).join()
seen["turned"] = pose()

kinds = airsim.ImageType
requests = [(kinds.Scene, False, False), (kinds.DepthPlanar, True, False), (kinds.Scene, False, True)]
client.simPause(True)
raw, depth, png = client.simGetImages([airsim.ImageRequest("0", *request) for request in requests])
client.simPause(False)
Path("scene.png").write_bytes(png.image_data_uint8)
np.save("scene.npy", np.frombuffer(raw.image_data_uint8, np.uint8).reshape(raw.height, raw.width, 3))
seen["depth"] = [len(depth.image_data_float), min(depth.image_data_float)]
seen["fov"] = client.simGetCameraInfo("0").fov
seen["unknown"] = bool(client.simGetObjectPose("Nothing").containsNan())
seen["collisions"] = [client.simGetCollisionInfo().has_collided]
client.landAsync().join()
seen["landed"] = pose()
client.takeoffAsync().join()
client.moveByVelocityAsync(0, 0, 2, 2).join()
seen["collisions"].append(client.simGetCollisionInfo().has_collided)
client.reset()
seen["reset"] = [*pose(), client.isApiControlEnabled()]
print(json.dumps(seen))
