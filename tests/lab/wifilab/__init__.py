"""Real Wi-Fi stacks on simulated radios: see docs/lab.md."""
