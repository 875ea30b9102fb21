"""`autofly doctor`."""

from autofly_services.cli import common
from autofly_services.cli.common import AIRSIM, Json
from autofly_services.cli.flying import AirSim


def doctor(airsim: AirSim = AIRSIM, as_json: Json = False) -> None:
    """Say what is present and what is missing, each with its fix. Few uses need all of it.

    Example: autofly doctor
    """
    from autofly_services.doctor import examine

    if as_json:
        common.result({found.name: vars(found) for found in examine(airsim)}, as_json)
        return
    for found in examine(airsim):
        print(f"{'ok' if found.ok else 'missing':<8} {found.name:<18} {found.detail}")
        if found.fix:
            print(f"{'':<27} fix: {found.fix}")
