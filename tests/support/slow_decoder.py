"""A Serve application whose decoder sleeps, as it would while a GPU works, and signs actions with its process id."""

import os
import time

from autofly_services import deployments

SECONDS = 0.15


class SlowReplica(deployments.StageReplica):
    def load(self, name, checkpoint, settings):
        stage = super().load(name, checkpoint, settings)

        def slow(arrays):
            time.sleep(SECONDS)
            given = stage(arrays)
            given["action"][2] = os.getpid()
            return given

        return slow if name == "decoder" else stage


def application(args):
    return deployments.build(args, SlowReplica)
