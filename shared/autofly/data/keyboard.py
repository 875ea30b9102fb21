"""A person flies, in a window."""

import math
import os

from autofly.arrays import Picture
from autofly.control import CONTROL_PERIOD, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE, Action, Guidance
from autofly.errors import ServiceError

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

WIDTH, BAR = 960, 60
HELP = "Arrows: fly   W, S: climb, sink   Shift: gently   Enter: arrived   Backspace: discard   Esc: quit"


class Keyboard:
    """One episode. The world waits for the first key."""

    def __init__(self) -> None:
        try:
            pygame.display.init()
        except pygame.error as error:
            raise ServiceError(f"flying by keyboard needs a display: {error}") from None
        if pygame.display.get_driver() == "offscreen":
            raise ServiceError("flying by keyboard needs a display, and there is none")
        pygame.font.init()
        self._font, self._clock = pygame.font.Font(None, 24), pygame.time.Clock()
        self._held: set[int] = set()
        self._started = False

    def _show(self, rgb: Picture, instruction: str, guidance: Guidance) -> None:
        height = WIDTH * rgb.shape[0] // rgb.shape[1]
        screen = pygame.display.get_surface()
        if screen is None or screen.size != (WIDTH, height + BAR):
            screen = pygame.display.set_mode((WIDTH, height + BAR))
            pygame.display.set_caption("AutoFly")
        screen.fill((18, 20, 24))
        screen.blit(pygame.transform.smoothscale(pygame.surfarray.make_surface(rgb.swapaxes(0, 1)), (WIDTH, height)))
        for row, line in enumerate((f"{instruction}   (goal: {guidance.distance:.0f} m)", HELP)):
            screen.blit(self._font.render(line, True, "gray70" if row else "white"), (10, height + 8 + 26 * row))
        pygame.draw.circle(screen, "black", (50, 50), 36)
        tip = (50 + 32 * math.sin(guidance.bearing), 50 - 32 * math.cos(guidance.bearing))
        pygame.draw.line(screen, "gold", (50, 50), tip, 5)
        pygame.display.flip()

    def __call__(self, rgb: Picture, instruction: str, guidance: Guidance) -> Action:
        pressed: set[int] = set()  # a tap between two frames counts too
        while not pressed:
            self._show(rgb, instruction, guidance)
            self._clock.tick(1 / CONTROL_PERIOD)
            for event in pygame.event.get():
                if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE):
                    raise KeyboardInterrupt
                if event.type == pygame.KEYDOWN:
                    pressed.add(event.key)
                    self._held.add(event.key)
                elif event.type == pygame.KEYUP:
                    self._held.discard(event.key)
            if self._started:
                break
        self._started, keys = True, pressed | self._held
        if pressed & {pygame.K_RETURN, pygame.K_BACKSPACE}:
            return Action(status="arrived" if pygame.K_RETURN in pressed else "not_found")
        gain = 0.4 if keys & {pygame.K_LSHIFT, pygame.K_RSHIFT} else 1.0
        return Action(
            gain * MAX_FORWARD * (pygame.K_UP in keys),
            gain * MAX_YAW_RATE * ((pygame.K_RIGHT in keys) - (pygame.K_LEFT in keys)),
            gain * MAX_CLIMB * ((pygame.K_w in keys) - (pygame.K_s in keys)),
        )
