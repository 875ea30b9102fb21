"""Bounds the age of an autopilot's telemetry, and keeps its streams at the requested rates."""

import math
from collections import deque
from collections.abc import Mapping

MAX_ECHO_AGE_SECONDS = 0.75
MIN_OVERDUE_SECONDS = 0.12
SLOW_STREAM_RETRY_SECONDS = 0.25
SILENT_STREAM_RETRY_SECONDS = 1.0


class EchoClock:
    """Detects a backlog outside this process, as in a router or a radio, from the autopilot's TIMESYNC replies.

    Messages arrive in order, so one that follows a reply was sent after the corresponding request.
    """

    def __init__(self) -> None:
        self._request_ids: deque[int] = deque(maxlen=256)
        self._answered_request_time = math.inf

    def create_request_id(self, now: float) -> int:
        self._request_ids.append(round(now * 1e9))
        return self._request_ids[-1]

    def handle_reply(self, request_id: int) -> None:
        if request_id in self._request_ids:
            self._answered_request_time = request_id / 1e9

    def bound_timestamp(self, receive_time: float) -> float:
        """Return `receive_time`, or an earlier time if the replies lag behind it."""
        return min(receive_time, self._answered_request_time + MAX_ECHO_AGE_SECONDS)


class StreamWatchdog:
    """Finds the streams that must be requested again. A ground station can reset their rates at any time."""

    def __init__(self, stream_rates: Mapping[str, float]) -> None:
        self._stream_rates = stream_rates
        self._receive_times = dict.fromkeys(stream_rates, -math.inf)
        self._request_times = dict.fromkeys(stream_rates, -math.inf)

    def record_message(self, message_type: str, now: float) -> None:
        if message_type in self._receive_times:
            self._receive_times[message_type] = now

    def take_overdue_streams(self, now: float) -> dict[str, float]:
        """Return the rate of each stream to request now, and record those requests."""
        overdue = {}
        for name, rate in self._stream_rates.items():
            receive_time, request_time = self._receive_times[name], self._request_times[name]
            retry_seconds = SLOW_STREAM_RETRY_SECONDS if receive_time > request_time else SILENT_STREAM_RETRY_SECONDS
            if now - receive_time > max(2 / rate, MIN_OVERDUE_SECONDS) and now - request_time > retry_seconds:
                overdue[name] = rate
                self._request_times[name] = now
        return overdue
