import pytest
import torch

from dqn.config import RunOptions
from dqn.errors import UserError
from dqn.learning import device


@pytest.fixture
def without_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_asking_for_absent_cuda_is_an_error_and_auto_says_why(without_cuda):
    with pytest.raises(UserError, match="CUDA"):
        device.choose_device("cuda")
    chosen, words = device.choose_device("auto")
    assert chosen.type == "cpu"
    assert "because" in words


@pytest.mark.parametrize(
    ("cores", "threads"), [(1, (1, 1)), (2, (2, 2)), (4, (3, 1)), (8, (6, 2)), (64, (8, 56))]
)
def test_threads_come_from_the_allowed_cores(cores, threads, monkeypatch):
    monkeypatch.setattr(device, "allowed_cores", lambda: cores)
    hardware = device.choose_hardware(RunOptions(device="cpu"))
    assert (hardware.torch_threads, hardware.emulator_threads) == threads


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_bf16_is_chosen_only_where_it_is_native(native, precision, monkeypatch):
    monkeypatch.setattr(device, "_has_native_bf16", lambda: native)
    assert device.choose_hardware(RunOptions(device="cpu")).precision == precision


@pytest.mark.parametrize(("free", "place"), [(8.6e9, "cuda"), (8.4e9, "cpu")])
def test_frames_go_on_the_card_where_they_fit_with_room_to_spare(free, place, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 2 * free))
    monkeypatch.setattr(device, "allowed_memory", lambda: 16e9)
    hardware = device.Hardware(torch.device("cuda", 0), "", "tf32", 1, 1, True, False)
    assert hardware.place_frames(7e9).type == place


def test_a_memory_that_cannot_fit_is_refused_with_both_sizes(monkeypatch):
    monkeypatch.setattr(device, "allowed_memory", lambda: 4e9)
    with pytest.raises(UserError, match=r"7\.0 GB.*4\.0 GB.*--replay-capacity"):
        device.choose_hardware(RunOptions(device="cpu")).place_frames(7e9)


def test_tuning_leaves_pytorch_as_it_was():
    def settings():
        return (
            torch.get_num_threads(),
            torch.backends.cudnn.conv.fp32_precision,
            torch.tensor(1e-40).mul(1).item(),
        )

    before = settings()
    with device.Hardware(torch.device("cpu"), "", "fp32", 2, 1, False, False).tuned():
        assert settings()[:2] == (2, "ieee")
    assert settings() == before
