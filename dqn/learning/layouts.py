"""Rearrangements of pictures that leave a convolution's result as it is, and make it quicker.

All pictures are channels-last. Woven ones lie `strands` to a picture, [B / strands, C, H, W·strands], whose
columns come from each in turn. A filter dilated by `strands` sees only one of them at a time.
"""

import torch
from torch import Tensor

from dqn.config import STACK


def weave_frames(frames: Tensor, rows: int, strands: int) -> Tensor:
    """uint8 [B, 4, H, W] → woven, with 16·rows channels that hold a tile of each frame in turn.

    A tile is `rows` high and four pixels wide, which move as one word. Words that pass for floats get
    PyTorch's quickest transposition.
    """
    _, _, height, width = frames.shape
    words = frames.view(torch.float32).reshape(-1, strands * STACK, height, width // 4)
    blocks = words.unflatten(2, (-1, rows)).transpose(1, 2).flatten(0, 1) if rows > 1 else words
    mixed = torch.native_channel_shuffle(
        blocks.flatten(1)[:, None, None].movedim(3, 1), strands * STACK * rows
    )
    return mixed.reshape(len(words), height // rows, -1, STACK * rows).view(torch.uint8).permute(0, 3, 1, 2)


def fold(pictures: Tensor, columns: int, strands: int = 1) -> Tensor:
    """Take each run of columns as further channels of one column. With one strand this copies nothing.

    Folding both picture and filter by the stride gives the same convolution, with a quicker backward pass.
    """
    if columns == 1:
        return pictures
    runs = pictures.permute(0, 2, 3, 1).unflatten(2, (-1, columns, strands)).transpose(3, 4)
    return runs.flatten(4).flatten(2, 3).permute(0, 3, 1, 2)


def unweave(pictures: Tensor, strands: int) -> Tensor:
    """Woven → [B, H·W·C]. With one strand this copies nothing."""
    return pictures.permute(0, 2, 3, 1).unflatten(2, (-1, strands)).movedim(3, 1).flatten(2).flatten(0, 1)
