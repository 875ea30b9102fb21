"""The embedded world in real time, behind AirSim's RPC protocol."""
