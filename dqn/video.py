"""A game on film, with each action's Q-value and the trace of the state's value beside it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from dqn.errors import RunError, UserError

Trace = Sequence[tuple[int, np.ndarray, float]]
"""For each step: the action taken, the Q-values, and the score so far."""

# OpenCV offers no control over its encoders' effort: small frames and VP8, not VP9, keep filming quick.
_CODECS = {".webm": "VP80", ".mp4": "mp4v"}
_WIDTH, _HEIGHT, _MARGIN = 640, 320, 12
_SCREEN_WIDTH, _SCREEN_HEIGHT = 320, 210
_BARS_TOP, _BARS_BOTTOM, _BAR_LEFT, _BAR_RIGHT = 34, 314, 446, 572
_TRACE_TOP, _TRACE_BOTTOM, _TRACE_STEPS = 242, 310, 150
_BACKGROUND, _TEXT, _BAR, _ACCENT = (28, 24, 24), (230, 230, 230), (150, 120, 90), (60, 190, 255)  # BGR


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in _CODECS:
        raise UserError(f"--video must end in .webm (for browsers) or .mp4, unlike {path}.")
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UserError(f"--video can't be written to {path}. Name a file in a folder that exists.")


def write_video(
    path: Path, pictures: Iterable[np.ndarray], trace: Trace, action_names: Sequence[str], fps: float
) -> None:
    values = np.array([q_values.max() for _, q_values, _ in trace])
    blank = np.full((_HEIGHT, _WIDTH, 3), _BACKGROUND, np.uint8)
    writer = _open_writer(path, fps)
    try:
        for step, (picture, (action, q_values, score)) in enumerate(zip(pictures, trace, strict=True)):
            frame = blank.copy()
            _draw_screen(frame, picture)
            _write(frame, f"step {step}   score {score:g}", _SCREEN_WIDTH + _MARGIN, 20)
            _draw_bars(frame, q_values, action, action_names)
            _draw_values(frame, values, step)
            writer.write(frame)
    finally:
        writer.release()


def _open_writer(path: Path, fps: float) -> cv2.VideoWriter:
    # OpenCV prints that WebM's tag is "not supported" on every success, straight to the process's stderr.
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        codec = cv2.VideoWriter.fourcc(*_CODECS[path.suffix.lower()])
        writer = cv2.VideoWriter(str(path.absolute()), codec, fps, (_WIDTH, _HEIGHT))
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    if not writer.isOpened():
        raise RunError(f"OpenCV could not write {path}.")
    return writer


def _draw_screen(frame: np.ndarray, picture: np.ndarray) -> None:
    scale = min(_SCREEN_HEIGHT / picture.shape[0], _SCREEN_WIDTH / picture.shape[1])
    height, width = (max(1, round(size * scale)) for size in picture.shape[:2])
    screen = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    frame[:height, :width] = cv2.cvtColor(screen, cv2.COLOR_RGB2BGR)


def _draw_values(frame: np.ndarray, values: np.ndarray, step: int) -> None:
    _write(frame, f"value, max Q: {values[step]:.2f}", _MARGIN, _TRACE_TOP - 12)
    recent = values[max(0, step + 1 - _TRACE_STEPS) : step + 1]
    x = _MARGIN + np.arange(len(recent)) * (_SCREEN_WIDTH - 2 * _MARGIN) / _TRACE_STEPS
    y = np.interp(recent, (values.min(), values.max()), (_TRACE_BOTTOM, _TRACE_TOP))
    cv2.polylines(frame, [np.stack([x, y], 1).astype(np.int32)], False, _ACCENT, 1, cv2.LINE_AA)


def _draw_bars(frame: np.ndarray, q_values: np.ndarray, action: int, action_names: Sequence[str]) -> None:
    """Bars run from the worst action to the best, as the gaps are tiny beside the values themselves."""
    spacing = min(30, (_BARS_BOTTOM - _BARS_TOP) / len(q_values))
    ends = np.interp(q_values, (q_values.min(), q_values.max()), (_BAR_LEFT + 2, _BAR_RIGHT))
    for index, (name, q_value, end) in enumerate(zip(action_names, q_values, ends, strict=True)):
        middle, taken = int(_BARS_TOP + (index + 0.5) * spacing), index == action
        corners = (_BAR_LEFT, middle - int(spacing / 3)), (int(end), middle + int(spacing / 3))
        cv2.rectangle(frame, *corners, _ACCENT if taken else _BAR, cv2.FILLED)
        _write(frame, name, _SCREEN_WIDTH + _MARGIN, middle + 4, _ACCENT if taken else _TEXT)
        _write(frame, f"{q_value:.3f}", _BAR_RIGHT + 8, middle + 4)


def _write(frame: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int] = _TEXT) -> None:
    cv2.putText(frame, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)
