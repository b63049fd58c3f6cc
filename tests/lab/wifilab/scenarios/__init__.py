"""What happens in an episode. Each scenario raises `Unmet` unless the stacks confirm its label."""
