"""What every screen shows, worked out once for all of them."""
