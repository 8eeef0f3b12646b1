"""What `replay --out` writes. Each output takes the steps as they come, and is whole once it is closed."""
