"""Networks, losses, replay and the update: tensors only, with no files and no emulator."""
