"""Reads a Ray Serve config. Ray ignores a misspelt key, and would leave `max_replica: 8` at one replica."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from autofly import settings
from autofly.engines import Device, Name, Runtime
from autofly.errors import InputError, explain, refuse_unknown
from autofly.flow import STAGES
from autofly.model.config import Frozen

DEFAULT = Path(__file__).with_name("serve.yaml")


class Settings(Frozen):
    """An application's `args`. One that is left out comes from the environment, as `AUTOFLY_GATEWAY` and so on."""

    gateway: str = "tcp://127.0.0.1:5556"
    key: str | None = None
    checkpoint: str = "nano"
    depth: str | None = None
    device: Device = "cpu"
    engine: Name | None = None
    batch: Annotated[int, Field(ge=1, le=16)] = 4

    @property
    def runtime(self) -> Runtime:
        return Runtime(self.device, self.engine, batch=self.batch)


def _known(values: dict[str, Any], model: type[BaseModel]) -> None:
    refuse_unknown(values.keys(), model.model_fields)
    model.model_validate(values)


def check(config: Any) -> None:
    from ray.serve import schema
    from ray.serve.config import AutoscalingConfig

    _known(config, schema.ServeDeploySchema)
    _known(config.get("http_options", {}), schema.HTTPOptionsSchema)
    _known(config.get("grpc_options", {}), schema.gRPCOptionsSchema)
    for application in config["applications"]:
        _known(application, schema.ServeApplicationSchema)
        _known(application.get("args", {}), Settings)
        for deployment in application.get("deployments", []):
            if deployment["name"] not in STAGES:
                raise ValueError(f"there is no stage {deployment['name']!r}; there are {', '.join(STAGES)}")
            _known(deployment, schema.DeploymentSchema)
            _known(deployment.get("ray_actor_options", {}), schema.RayActorOptionsSchema)
            _known(deployment.get("autoscaling_config") or {}, AutoscalingConfig)


def load(file: Path) -> dict[str, Any]:
    config = settings.read(file)
    try:
        check(config)
    except ValidationError as error:
        raise InputError(f"{file}: {explain(error)}") from None
    except (ValueError, ImportError, AttributeError) as error:
        raise InputError(f"{file}: {' '.join(str(error).split())}") from None
    return config
