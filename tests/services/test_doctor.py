import socket

from autofly_services import doctor
from support.commands import free_port, result


def test_it_finds_the_engine_and_the_simulator_and_gives_a_fix_for_all_else(simulator):
    findings = result("doctor", "--airsim", simulator[0])
    assert findings["CPU engine"]["ok"]
    assert "airsim" in findings["running simulator"]["detail"]
    assert all(found["ok"] != bool(found["fix"]) for found in findings.values())


def test_it_names_a_taken_port_a_missing_extra_and_a_silent_simulator(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(doctor, "PORTS", {port: ("drones", "--port")})
        monkeypatch.setitem(doctor.EXTRAS, "serve", ("not_installed",))
        fixes = {found.name: found.fix for found in doctor.examine(f"127.0.0.1:{free_port()}")}
    assert "--port" in fixes[f"port {port}"]
    assert "'.[serve]'" in fixes["Ray Serve"]
    assert "autofly sim" in fixes["running simulator"]
