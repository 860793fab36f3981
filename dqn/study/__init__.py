"""Many runs: sweeps, their statistics and their report."""
