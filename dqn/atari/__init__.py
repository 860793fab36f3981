"""The Atari 2600 games: their names, their emulators and their published scores."""
