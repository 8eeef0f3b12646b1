"""Which direction each pixel looks in, and how well that is known."""
