"""Run by LeRobot's own Python: prints one frame of a data set."""

import json
import sys

from lerobot.datasets.lerobot_dataset import LeRobotDataset

data = LeRobotDataset("local/ours", root=sys.argv[1], delta_timestamps={"action": [0.0, 0.2]}, video_backend="pyav")
frame = data[int(sys.argv[2])]
picture = frame["observation.images.front"].permute(1, 2, 0).tolist()
print(json.dumps({"frames": len(data), "task": frame["task"], "actions": frame["action"].tolist(), "picture": picture}))
